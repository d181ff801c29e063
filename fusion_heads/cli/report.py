"""`report`: write RESULTS.md from the records."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.records import add_records
from fusion_heads.study.records.places import reports


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the report is stale")
    parser.add_argument(
        "--out", type=Path, help="default: RESULTS.md; for your records in a checkout, results/RESULTS.md"
    )
    add_records(parser)


def run(args: Namespace) -> None:
    from fusion_heads.study.report import check_report, write_report

    for records, out in reports(args.records, args.out):
        if args.check:
            check_report(records, out)
            print(f"{out} is up to date.")
        else:
            write_report(records, out)
            print(f"Wrote {out}.")
