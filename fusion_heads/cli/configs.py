"""`configs`: copy the shipped configs, to use them outside a checkout."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads import shipped


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("mm_configs"), help="default: %(default)s")


def run(args: Namespace) -> None:
    shipped.copy_configs(args.out)
    print(f"Configs for mim train: {args.out}")
