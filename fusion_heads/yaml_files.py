"""Reading cards and studies as people write YAML, where PyYAML alone would change a value or drop a key."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from fusion_heads.errors import InputError
from fusion_heads.files import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 50
MAX_VALUES = 100_000  # with every alias written out

_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"None",
    # PyYAML reads 010 as eight, and 1:30 as ninety. Here both stay text.
    "int": r"[-+]?(0|[1-9][0-9_]{0,99})",
    # PyYAML reads 1e-4 as text.
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith(("int", "float", "timestamp"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _kind, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def read_yaml(path: Path) -> Any:
    text = read_text(path, MAX_BYTES)
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_tree(path, root)
        return loader.construct_document(root)
    except InputError:
        raise
    except RecursionError:
        raise _too_deep(path) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not plain YAML: {' '.join(str(error).split())[:300]}") from None


def _check_tree(path: Path, root: yaml.Node) -> None:
    """Refuse a repeated key, and a document past the limits. An alias counts as what it stands for."""
    waiting = [(root, 1)]
    count = 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        if count + len(waiting) > MAX_VALUES:
            raise InputError(f"{path}: holds over {MAX_VALUES:,} values once its aliases are written out.")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            _check_unique_keys(path, node)
            waiting += [(part, depth + 1) for pair in node.value for part in pair]


def _check_unique_keys(path: Path, mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        if key.value in seen:
            raise InputError(f"{path}:{key.start_mark.line + 1}: the key {key.value!r} is given twice. Keep one.")
        seen.add(key.value)


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path}: is nested too deeply. The limit is {MAX_DEPTH} levels.")
