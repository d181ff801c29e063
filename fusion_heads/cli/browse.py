"""`browse`: draw what a config feeds its model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.config import add_config, config_from
from fusion_heads.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--out", type=Path, required=True, help="a folder")
    parser.add_argument("--split", choices=("train", "val", "test"), default="train", help="default: %(default)s")
    parser.add_argument("--count", type=int, default=16, help="default: %(default)s")


def run(args: Namespace) -> None:
    if args.count < 1:
        raise InputError("--count must be at least 1.")
    from fusion_heads.models.engine.visualization import browse

    print(f"{len(browse(config_from(args), args.out, args.split, args.count))} pictures in {args.out}")
