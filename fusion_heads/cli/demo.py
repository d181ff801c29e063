"""`demo`: compare every strategy on generated scenes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("work_dirs/demo"), help="default: %(default)s")


def run(args: Namespace) -> None:
    from fusion_heads.study.demo import demo

    demo(args.out)
