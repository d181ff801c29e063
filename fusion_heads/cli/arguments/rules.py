"""A late rule's plug-ins, options and masks."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from fusion_heads.cli.arguments.key_values import key_values
from fusion_heads.errors import InputError


def add_rule_options(parser: ArgumentParser) -> None:
    parser.add_argument("--plugin", action="append", default=[], help="a .py file or module that defines rules")
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="any option of the rule")


def rule_options(args: Namespace) -> dict[str, Any]:
    options = {key: value for key in ("prior", "iou", "boxes", "weights") if (value := vars(args).get(key)) is not None}
    for key, text in key_values("--option", args.option).items():
        try:
            options[key] = json.loads(text)
        except json.JSONDecodeError:
            options[key] = text
    return options


def masks_from(args: Namespace) -> Any:
    if not args.masks:
        if args.misalign:
            raise InputError("--misalign needs --masks.")
        return None
    from fusion_heads.maps.misalignment import Misalignment  # OpenCV is slow to import
    from fusion_heads.maps.views import read_masks

    return read_masks(args.masks, Misalignment() if args.misalign else None)


def describe_rule(rule: str, options: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in options.items() if value is not None)
    return f"{rule} ({settings})" if settings else rule
