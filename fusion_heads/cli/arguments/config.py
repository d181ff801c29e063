"""A config and a checkpoint, as `mim` takes them."""

from argparse import ArgumentParser, Namespace
from typing import Any

from fusion_heads.cli.arguments.key_values import key_values


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument("config")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="as for mim")


def add_checkpoint(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="for late fusion, one file or one for each member, with commas between")


def config_from(args: Namespace) -> Any:
    from fusion_heads.models.configs import read_config

    # isort: split
    from mmengine.config import DictAction

    options = key_values("--cfg-options", args.cfg_options)
    return read_config(args.config, {key: DictAction._parse_iterable(value) for key, value in options.items()})
