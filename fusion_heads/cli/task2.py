"""`task2`: write detections as DOTA's Task 2 files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.labels import add_trust
from fusion_heads.cli.arguments.sources import check_output
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.io.detections.dota_task2 import task2_files, write_task2
from fusion_heads.metrics import read_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="<split>.scenes.json")
    parser.add_argument("detections", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder")
    add_trust(parser)


def run(args: Namespace) -> None:
    truth = read_labels(args.labels)
    for path in task2_files(args.out, truth.classes).values():
        check_output(path, [args.labels, args.detections])
    write_task2(args.out, read_detections(args.detections, truth, trust=args.trust), truth.classes)
    print(f"{len(truth.classes)} files in {args.out}")
