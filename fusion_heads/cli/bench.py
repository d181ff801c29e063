"""`bench`: train, predict, fuse and score a study; resumes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.records import add_records
from fusion_heads.study.records.places import own_records


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", help="a shipped study's or a prepared dataset's name, or a path to a study")
    parser.add_argument(
        "--seeds", type=int, nargs="+", help="added to the seeds already recorded; default: those, or 0"
    )
    parser.add_argument("--test", action="store_true", help="also score the test split, once the recipe is settled")
    parser.add_argument("--jobs", type=int, help="models to train side by side; default: one for each GPU, or 1")
    parser.add_argument("--latency", action="store_true", help="then time each row; run nothing else meanwhile")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/bench"), help="default: %(default)s")
    add_records(parser)


def run(args: Namespace) -> None:
    from fusion_heads.study.spec import load_study

    study = load_study(args.study)  # before torch is imported, so that a mistake in it is reported at once
    from fusion_heads.study.bench import bench

    records = args.records or own_records()
    print(f"Records: {records}")
    bench(study, records, args.work_dir, args.seeds, args.test, args.jobs, args.latency)
