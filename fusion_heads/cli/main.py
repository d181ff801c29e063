"""The `fusion-heads` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fusion_heads import __version__
from fusion_heads.errors import InputError

RECORDS = Path("benchmark/records")


def _prepare(args: argparse.Namespace) -> None:
    from fusion_heads.data.card import load_card
    from fusion_heads.data.manifest import dataset_folder
    from fusion_heads.data.prepare import prepare

    card = load_card(args.card)
    prepare(card, args.source, args.out or dataset_folder(card.name))


def _bench(args: argparse.Namespace) -> None:
    from fusion_heads.study.bench import bench
    from fusion_heads.study.definition import load_study

    bench(load_study(args.study), args.records, args.work_dir, args.seeds, args.test)


def _report(args: argparse.Namespace) -> None:
    from fusion_heads.study.report import check_report, write_report

    (check_report if args.check else write_report)(args.records, args.out)
    print(f"{args.out} is up to date.")


def _demo(args: argparse.Namespace) -> None:
    from fusion_heads.study.demo import demo

    demo(args.out)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fusion-heads", description="Compare ways of fusing sensors for detection.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="compare every strategy on generated scenes")
    demo.add_argument("--out", type=Path, default=Path("work_dirs/demo"), help="folder (default: %(default)s)")
    demo.set_defaults(run=_demo)

    prepare = commands.add_parser("prepare", help="check a dataset and write its manifests")
    prepare.add_argument("card", help="a shipped card's name, such as msrs, or a path to a card")
    prepare.add_argument("source", type=Path, help="the dataset as distributed")
    prepare.add_argument("--out", type=Path, help="folder for <split>.json (default: $FUSION_HEADS_DATA/<card>)")
    prepare.set_defaults(run=_prepare)

    bench = commands.add_parser("bench", help="train, predict, fuse and score a study; resumes")
    bench.add_argument("study", help="a shipped study's name, such as msrs, or a path to a study")
    bench.add_argument("--seeds", type=int, nargs="+", help="default: 0 and every seed that already has a record")
    bench.add_argument("--test", action="store_true", help="also score the test split, once the recipe is settled")
    bench.add_argument("--work-dir", type=Path, default=Path("work_dirs/bench"), help="default: %(default)s")
    bench.set_defaults(run=_bench)

    report = commands.add_parser("report", help="write RESULTS.md from the records")
    report.add_argument("--check", action="store_true", help="write nothing; fail if the report is stale")
    report.add_argument("--out", type=Path, default=Path("RESULTS.md"), help="default: %(default)s")
    report.set_defaults(run=_report)

    for command in (bench, report):
        command.add_argument("--records", type=Path, default=RECORDS, help="default: %(default)s")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        args.run(args)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        return 130
    return 0
