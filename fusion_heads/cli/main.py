"""The `fusion-heads` command and its arguments."""

import importlib
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from fusion_heads import __version__
from fusion_heads.errors import InputError

_DEFAULT = "default: %(default)s"


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        getattr(importlib.import_module(f"fusion_heads.cli.{args.module}"), f"run_{args.command}")(args)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        return 130
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="fusion-heads", description="Compare ways of fusing sensors for object detection.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module, command=name.replace("-", "_"))
        return added

    demo = command("demo", "studies", "compare every strategy on generated scenes")
    demo.add_argument("--out", type=Path, default=Path("work_dirs/demo"), help=_DEFAULT)

    configs = command("configs", "studies", "copy the shipped configs, to use them outside a checkout")
    configs.add_argument("--out", type=Path, default=Path("mm_configs"), help=_DEFAULT)

    prepare = command("prepare", "studies", "check a dataset and write its manifests")
    prepare.add_argument("card", help="a shipped card's name, such as msrs, or a path to a card")
    prepare.add_argument("source", type=Path, help="the dataset as distributed")
    prepare.add_argument("--out", type=Path, help="folder for <split>.json; default: $FUSION_HEADS_DATA/<card>")
    prepare.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="any option of the card")
    prepare.add_argument("--masks", type=Path, help="a folder of class masks; see docs/aerial.md")
    prepare.add_argument(
        "--tile", type=int, nargs="?", const=1024, metavar="SIZE", help="cut scenes into tiles of 1024"
    )
    prepare.add_argument("--overlap", type=int, help="of neighbouring tiles; default: 200 for every 1024 of SIZE")

    bench = command("bench", "studies", "train, predict, fuse and score a study; resumes")
    bench.add_argument("study", help="a shipped study's or a prepared dataset's name, or a path to a study")
    bench.add_argument("--seeds", type=int, nargs="+", help="added to the seeds already recorded; default: those, or 0")
    bench.add_argument("--test", action="store_true", help="also score the test split, once the recipe is settled")
    bench.add_argument("--jobs", type=int, help="models to train side by side; default: one for each GPU, or 1")
    bench.add_argument("--latency", action="store_true", help="then time each row; run nothing else meanwhile")
    bench.add_argument("--work-dir", type=Path, default=Path("work_dirs/bench"), help=_DEFAULT)

    report = command("report", "studies", "write RESULTS.md from the records")
    report.add_argument("--check", action="store_true", help="write nothing; fail if the report is stale")
    report.add_argument(
        "--out", type=Path, help="default: RESULTS.md; for your records in a checkout, results/RESULTS.md"
    )
    for user in (bench, report):
        user.add_argument("--records", type=Path, help="default: benchmark/records; in a checkout, results/records")

    predict = command("predict", "models", "run a trained detector on files or folders")
    browse = command("browse", "models", "draw what a config feeds its model")
    sweep = command("sweep", "models", "score a trained detector with one sensor dark, noisy or shifted")
    for user in (predict, browse, sweep):
        user.add_argument("config")
        user.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="as for mim")
    for user in (predict, sweep):
        user.add_argument("checkpoint", help="for late fusion, one file or one for each member, with commas between")
    for user in (predict, browse):
        user.add_argument("--out", type=Path, required=True, help="a folder")
    predict.add_argument("--input", action="append", required=True, metavar="MODALITY=PATH", help="a file or a folder")
    predict.add_argument("--threshold", type=float, default=0.5, help=f"the lowest score to draw; {_DEFAULT}")
    predict.add_argument("--no-pictures", action="store_true")
    browse.add_argument("--split", choices=("train", "val", "test"), default="train", help=_DEFAULT)
    browse.add_argument("--count", type=int, default=16, help=_DEFAULT)
    sweep.add_argument("--split", choices=("val", "test"), default="val", help=_DEFAULT)
    sweep.add_argument("--json", action="store_true", help="print every score as one JSON object")

    fuse = command("fuse", "late", "fuse the detections of several detectors")
    _add_sources(fuse, out=".json (COCO results) or .txt (KAIST lines)")
    fuse.add_argument("--rule", help="default: the rule that did best on validation")
    fuse.add_argument("--calibration", type=Path, help="a file from calibrate")
    fuse.add_argument("--labels", type=Path, help="refuse images and categories that these labels lack")

    calibrate = command("calibrate", "late", "fit score calibration and the rules' constants on validation")
    _add_labels(calibrate, metric="coco")
    _add_sources(calibrate, out="the calibration, as JSON")
    calibrate.add_argument("--rule", help="fit this rule alone; default: every rule")

    check = command("check-rule", "late", "check that a rule keeps the contract")
    check.add_argument("rule")
    for user in (fuse, calibrate, check):
        user.add_argument("--plugin", action="append", default=[], help="a .py file or module that defines rules")
        user.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="any option of the rule")

    evaluate = command("eval", "scoring", "score detections")
    _add_labels(evaluate, metric=None)
    evaluate.add_argument("detections", type=Path)
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    evaluate.add_argument("--plot", type=Path, help="draw the miss-rate curve to a .png, .svg or .pdf")
    evaluate.add_argument("--against", type=Path, help="other detections: give the difference and its 95%% interval")
    evaluate.add_argument("--block", type=int, help="resample runs of this many frames; default: videos, or frames")

    probmap = command("probmap", "aerial", "turn a mask into a probability map")
    probmap.add_argument("mask", type=Path, help="an image; every pixel that is not black is in the mask")
    probmap.add_argument("--method", required=True, choices=("distance", "neighbourhood", "shift-prior"))
    probmap.add_argument("--alpha", type=float, default=1.0, help=f"neighbourhood: decay per pixel; {_DEFAULT}")
    probmap.add_argument("--radius", type=int, default=5, help=f"neighbourhood: the window's reach; {_DEFAULT}")
    probmap.add_argument("--out", type=Path, required=True, help=".npy (0 to 1) or .png (0 to 255)")

    task2 = command("task2", "aerial", "write detections as DOTA's Task 2 files")
    task2.add_argument("labels", type=Path, help="<split>.scenes.json")
    task2.add_argument("detections", type=Path)
    task2.add_argument("--out", type=Path, required=True, help="a folder")
    return parser


def _add_labels(parser: ArgumentParser, metric: str | None) -> None:
    parser.add_argument("labels", type=Path, help="a manifest, COCO labels or KAIST's evaluation JSON")
    names = "miss-rate, voc07, voc or coco"
    parser.add_argument(
        "--metric", default=metric, required=not metric, help=f"{names}; {_DEFAULT}" if metric else names
    )
    parser.add_argument("--setting", default="reasonable", help=f"the miss rate's subset of people; {_DEFAULT}")
    parser.add_argument("--cap", type=int, default=100, help=f"coco: detections per class and image; {_DEFAULT}")


def _add_sources(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("sources", type=Path, nargs="+", help="a file of detections for each detector")
    parser.add_argument("--out", type=Path, required=True, help=out)
    parser.add_argument("--prior", type=float, help="bayes: the chance that a candidate is an object; default: 0.05")
    parser.add_argument("--iou", type=float, help="boxes that overlap by more are one object")
    parser.add_argument("--boxes", help="box fusion: best, mean, score or variance")
    parser.add_argument("--weights", type=float, nargs="+", help="one for each source")
    parser.add_argument("--masks", type=Path, metavar="MANIFEST", help="context: the <split>.json with the masks")
    parser.add_argument("--misalign", action="store_true", help="first shift the masks as the aerial configs do")
    parser.add_argument(
        "--seen",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("SOURCE", "LIST"),
        help="the frames that a source saw, one to a line; elsewhere it is absent, not silent",
    )
