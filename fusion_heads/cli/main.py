"""The `fusion-heads` command. It imports only the command that was asked for, so that `--help` answers at once."""

import importlib
import io
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from fusion_heads import __version__
from fusion_heads.compat.startup import explaining_opencv
from fusion_heads.errors import InputError

COMMANDS = {
    "demo": "compare every strategy on generated scenes",
    "configs": "copy the shipped configs, to use them outside a checkout",
    "prepare": "check a dataset and write its manifests",
    "bench": "train, predict, fuse and score a study; resumes",
    "report": "write RESULTS.md from the records",
    "predict": "run a trained detector on files, folders or videos",
    "export": "write a trained detector as an ONNX file",
    "browse": "draw what a config feeds its model",
    "sweep": "score a trained detector with one sensor dark, noisy or shifted",
    "fuse": "fuse the detections of several detectors",
    "calibrate": "fit score calibration and the rules' constants on validation",
    "check-rule": "check that a rule keeps the contract",
    "rank": "score every late rule on real sets of detections",
    "download": "get the sets that rank needs",
    "eval": "score detections",
    "probmap": "turn a mask into a probability map",
    "task2": "write detections as DOTA's Task 2 files",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else list(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class's name may not fit the locale
    try:
        with explaining_opencv():
            args = _parser(arguments[0] if arguments else None).parse_args(arguments)
            args.run(args)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"error: {error}. Install it, or install fusion-heads with all its dependencies.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        return 130
    return 0


def _parser(chosen: str | None) -> ArgumentParser:
    parser = ArgumentParser(prog="fusion-heads", description="Compare ways of fusing sensors for object detection.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"fusion_heads.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
