"""`probmap`: turn a mask into a probability map."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from fusion_heads.data.io.masks import read_binary_mask
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.maps import probability_map
from fusion_heads.visualization.panels import write_picture


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("mask", type=Path, help="an image: black and white, soft, a palette or opacity")
    parser.add_argument("--method", required=True, choices=("distance", "neighbourhood", "shift-prior"))
    parser.add_argument("--alpha", type=float, default=1.0, help="neighbourhood: decay per pixel; default: %(default)s")
    parser.add_argument("--radius", type=int, default=5, help="neighbourhood: the window's reach; default: %(default)s")
    parser.add_argument("--out", type=Path, required=True, help=".npy (0 to 1) or .png (0 to 255)")


def run(args: Namespace) -> None:
    if args.out.suffix.lower() not in (".npy", ".png") or args.out.resolve() == args.mask.resolve():
        raise InputError(f"{args.out}: name a .npy or .png file other than the mask.")
    result = probability_map(read_binary_mask(args.mask), args.method, args.alpha, args.radius)
    if args.out.suffix.lower() == ".png":
        write_picture(args.out, np.rint(255 * result).astype(np.uint8))
    else:
        with replacing(args.out) as scratch, scratch.open("wb") as file:
            np.save(file, result)
    print(f"{args.out}: {result.shape[1]}x{result.shape[0]}, from {result.min():.3g} to {result.max():.3g}")
