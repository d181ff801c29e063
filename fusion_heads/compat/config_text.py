"""MMEngine keeps a checkpoint's config as Python text, which it reads only by running it. This reads it as data."""

import ast
from contextlib import suppress
from typing import Any

MAX_CHARACTERS = 2**20


def parse_config_text(text: object) -> dict[str, Any]:
    """The top-level assignments whose values are literals or `dict(...)`. Any other statement is passed over."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        return {}
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    config = {}
    for statement in statements:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            with suppress(ValueError, TypeError, RecursionError):
                config[statement.targets[0].id] = _value(statement.value)
    return config


def _value(node: Any) -> Any:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "dict":
        # Keys that are not identifiers are written as dict({"a.b": ...}).
        return dict(*map(_value, node.args)) | {keyword.arg: _value(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Dict):
        return {_value(key): _value(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(element) for element in node.elts]
    if isinstance(node, ast.Name) and node.id in ("inf", "nan"):
        return float(node.id)
    return ast.literal_eval(node)
