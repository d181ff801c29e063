"""`task2`: write detections as DOTA's Task 2 files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.io.detections.dota_task2 import write_task2
from fusion_heads.structures.ground_truth import read_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="<split>.scenes.json")
    parser.add_argument("detections", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder")


def run(args: Namespace) -> None:
    truth = read_labels(args.labels)
    write_task2(args.out, read_detections(args.detections, truth), truth.classes)
    print(f"{len(truth.classes)} files in {args.out}")
