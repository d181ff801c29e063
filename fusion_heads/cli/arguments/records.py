"""The folder of records."""

from argparse import ArgumentParser
from pathlib import Path


def add_records(parser: ArgumentParser) -> None:
    parser.add_argument("--records", type=Path, help="default: benchmark/records; in a checkout, results/records")
