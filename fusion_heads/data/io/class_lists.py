"""The lists that give names to the class numbers of YOLO labels and predictions."""

import re
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import read_text

# As labelImg, Darknet, Roboflow and Ultralytics name them.
CLASS_LIST = re.compile(r"classes\.txt|[^.].*\.(names|labels|ya?ml)", re.IGNORECASE)
_LINE = re.compile(r'(?:(\d+)[\s,;:"]+)?(.+)')


def read_class_list(path: Path) -> dict[int, str]:
    """Number -> name. It is empty for a file that lists no class."""
    return _from_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else _from_text(path)


def _from_text(path: Path) -> dict[int, str]:
    """`name` or `number name` on each line."""
    lines = [line.strip(' \t,;"') for line in read_text(path).splitlines()]
    entries = [entry for line in lines if not line.startswith("#") and (entry := _LINE.fullmatch(line))]
    numbered = {int(entry[1]): entry[2] for entry in entries if entry[1]}
    return numbered or dict(enumerate(entry[2] for entry in entries))


def _from_yaml(path: Path) -> dict[int, str]:
    """Ultralytics' `names`, as a list or a mapping from 0. A YAML file about anything else lists no class."""
    if not re.search(rb"\bnames\W?\s*:", path.read_bytes()):
        return {}
    from fusion_heads.yaml_files import read_yaml  # slow to import, and most detections have no list

    content = read_yaml(path)
    if not isinstance(content, dict):
        return {}
    if "kpt_shape" in content:
        raise InputError(f"{path}: these are pose labels, whose keypoints would pass for outlines. Export boxes alone.")
    names = content.get("names")
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict):
        return {}
    return {int(number): str(name) for number, name in names.items() if str(number).isdecimal()}
