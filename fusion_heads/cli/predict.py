"""`predict`: run a trained detector on files, folders or videos."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fusion_heads.cli.arguments.config import add_checkpoint, add_config, config_from
from fusion_heads.key_values import key_values


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_checkpoint(parser)
    parser.add_argument("--out", type=Path, required=True, help="a folder")
    parser.add_argument(
        "--input", action="append", required=True, metavar="MODALITY=PATH", help="a file, a folder or a video"
    )
    parser.add_argument("--masks", type=Path, metavar="FOLDER", help="for a model that takes masks; see docs/aerial.md")
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest score to draw; default: %(default)s")
    pictures = parser.add_mutually_exclusive_group()
    pictures.add_argument("--labels", type=Path, help="a manifest or COCO labels, to draw beside the detections")
    pictures.add_argument("--no-pictures", action="store_true")


def run(args: Namespace) -> None:
    inputs: dict[str, Any] = key_values("--input", args.input)
    if args.masks:
        inputs["masks"] = args.masks
    from fusion_heads.data.io.videos import is_video
    from fusion_heads.models.predictor import Predictor
    from fusion_heads.visualization.predictions import PICTURES, VIDEO

    predictor = Predictor(config_from(args), args.checkpoint)
    detections = predictor.run(inputs, args.out, None if args.no_pictures else args.threshold, args.labels)
    shown = detections.labels[detections.scores >= args.threshold]
    counts = [f"{(shown == label).sum()} {name} (id {label})" for label, name in enumerate(predictor.classes, 1)]
    print(f"{args.out / 'detections.json'}: with a score of {args.threshold} or more, {', '.join(counts)}")
    if not args.no_pictures:
        has_videos = any(is_video(inputs[name]) for name in predictor.formats if name in inputs)
        print(f"Video: {args.out / VIDEO}" if has_videos else f"Pictures: {args.out / PICTURES}")
    if predictor.cap_warning:
        print(f"warning: {predictor.cap_warning}", file=sys.stderr)
