"""The parts of MMEngine's config handling that it keeps private. None of this imports torch."""

import copy
from typing import Any

from mmengine.config import Config, DictAction

from fusion_heads.errors import InputError
from fusion_heads.key_values import key_values


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` as a config that inherits it would change it, `_delete_` included. The public way needs a whole file."""
    return Config._merge_a_into_b(copy.deepcopy(changes), base)


def parse_options(arguments: list[str]) -> dict[str, Any]:
    """`--cfg-options`, with the values that `mim` would give them. The public way is an argparse action."""
    options = {}
    for key, text in key_values("--cfg-options", arguments).items():
        try:
            options[key] = DictAction._parse_iterable(text)
        except AssertionError:
            raise InputError(f"--cfg-options {key}={text}: the brackets do not match.") from None
    return options
