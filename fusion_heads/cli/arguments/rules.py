"""A late rule's plug-ins, options and masks."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from fusion_heads.errors import InputError
from fusion_heads.key_values import key_values
from fusion_heads.late import Calibration
from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.structures.names import Names


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument("--plugin", action="append", default=[], help="a .py file or module that defines rules")


def add_rule_options(parser: ArgumentParser) -> None:
    add_plugins(parser)
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="any option of the rule")


def rule_options(args: Namespace) -> dict[str, Any]:
    options = {key: value for key in ("prior", "iou", "boxes", "weights") if (value := vars(args).get(key)) is not None}
    for key, text in key_values("--option", args.option).items():
        try:
            options[key] = json.loads(text)
        except json.JSONDecodeError:
            options[key] = text
    return options


def masks_from(args: Namespace, names: Names | None) -> Any:
    """`names` are those of the sources, by which the files in a folder of masks are found."""
    if not args.masks:
        if args.misalign:
            raise InputError("--misalign needs --masks.")
        return None
    from fusion_heads.maps.folder import folder_masks  # OpenCV is slow to import
    from fusion_heads.maps.misalignment import Misalignment
    from fusion_heads.maps.shifts import SHIFT
    from fusion_heads.maps.views import read_masks

    if args.masks.is_dir():
        if args.misalign:
            raise InputError("--misalign is for the masks of a prepared split. Give its <split>.json as --masks.")
        return folder_masks(args.masks, names)
    return read_masks(args.masks, Misalignment(SHIFT) if args.misalign else None)


def describe_rule(rule: str, options: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in options.items() if value is not None)
    return f"{rule} ({settings})" if settings else rule


def describe_fusion(rule: str | None, calibration: Calibration | None, options: dict[str, Any]) -> str:
    """What `fuse` does with these arguments."""
    name = rule or (calibration.best_rule if calibration else DEFAULT_RULE)
    fitted = calibration.rules.get(name, {}) if calibration else {}
    text = describe_rule(name, find_rule(name).options(fitted | options))
    if rule:
        return text
    if not calibration:
        return f"{text}, the default rule"
    exceptions = [
        f"; {calibration.classes.get(category, category)} is from {calibration.sources[index].name} alone"
        for category, index in calibration.alone.items()
    ]
    return f"{text}, the rule that did best in calibration{''.join(exceptions)}"
