"""A config and a checkpoint, as `mim` takes them."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument("config")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="as for mim")


def add_checkpoint(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="for late fusion, one file or one for each member, with commas between")


def config_from(args: Namespace) -> Any:
    from fusion_heads.compat.configs import parse_options
    from fusion_heads.models.configs import read_config

    return read_config(args.config, parse_options(args.cfg_options))
