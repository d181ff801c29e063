"""Typed files: pydantic models, with errors that name the file, the key and the fix."""

import difflib
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from fusion_heads.errors import InputError

_Type = TypeVar("_Type")


class Schema(BaseModel):
    """Refuses unknown keys. A number may stand for a name, because YAML reads `7` as one."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


def validated(kind: type[_Type], content: Any, where: object, context: Any = None) -> _Type:
    """`content` as the model or typed dictionary `kind`. `where` names its file in the error."""
    try:
        return TypeAdapter(kind).validate_python(content, context=context)
    except ValidationError as error:
        raise InputError(f"{where}: {_cause(error.errors(include_url=False))}") from None


def _cause(errors: list[Any]) -> str:
    # A mistyped key is both unknown and missing, and the first of those is the cause.
    error = next((one for one in errors if one["type"] == "extra_forbidden"), errors[0])
    place = [str(part) for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        missing = [str(one["loc"][-1]) for one in errors if one["type"] == "missing"]
        hint = "".join(f" Did you mean {key!r}?" for key in difflib.get_close_matches(place[-1], missing, n=1))
        return f"{_prefix(place[:-1])}unknown key {place[-1]!r}.{hint}"
    if error["type"] == "missing":
        return f"{_prefix(place[:-1])}add the missing key {place[-1]!r}."
    if error["type"] == "value_error":
        return f"{_prefix(place)}{error['ctx']['error']}"
    if error["type"] in ("model_type", "dict_type"):
        return f"{_prefix(place)}expected a mapping from keys to values."
    given = error["input"]
    shown = f"a {type(given).__name__}" if isinstance(given, list | dict) else repr(given)[:80]
    if isinstance(given, bool) and error["type"] == "string_type":
        shown += ". Put quotes around words like no"
    return f"{_prefix(place)}{error['msg'].replace('Input should be', 'expected')}, but found {shown}."


def _prefix(place: list[str]) -> str:
    return f"{'.'.join(place)}: " if place else ""
