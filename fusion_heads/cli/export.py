"""`export`: write a trained detector as an ONNX file."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from fusion_heads.cli.arguments.config import add_checkpoint, add_config, config_from
from fusion_heads.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_checkpoint(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--posteriors", action="store_true", help="add the outputs that Bayesian late fusion uses")


def run(args: Namespace) -> None:
    if args.out.suffix.lower() != ".onnx" or args.out.is_dir():
        raise InputError(f"{args.out}: --out must be a file whose name ends in .onnx.")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError("export needs the extra fusion-heads[export]. Run: pip install onnx onnxruntime")
    from fusion_heads.models.export import export

    checked = export(config_from(args), args.checkpoint, args.out, args.posteriors)
    for path, (agreeing, total) in checked.items():
        print(f"{path}: in onnxruntime it repeats {agreeing} of the model's {total} detections on generated frames.")
    if args.out not in checked:
        print("These are the members, without the late rule. Pass their results to fusion_heads.late.fuse.")
