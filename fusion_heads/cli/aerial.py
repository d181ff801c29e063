"""`probmap` and `task2`."""

from argparse import Namespace

import numpy as np

from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.io.detections.dota_task2 import write_task2
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import decode
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.maps import probability_map
from fusion_heads.structures.ground_truth import read_labels
from fusion_heads.visualization.panels import write_picture


def run_probmap(args: Namespace) -> None:
    if args.out.suffix.lower() not in (".npy", ".png") or args.out.resolve() == args.mask.resolve():
        raise InputError(f"{args.out}: name a .npy or .png file other than the mask.")
    image = decode(args.mask, read_header(args.mask))
    mask = np.count_nonzero(image[..., :3] if image.shape[2] == 4 else image, axis=2)  # whatever its alpha is
    result = probability_map(mask, args.method, args.alpha, args.radius)
    if args.out.suffix.lower() == ".png":
        write_picture(args.out, np.rint(255 * result).astype(np.uint8))
    else:
        with replacing(args.out) as scratch, scratch.open("wb") as file:
            np.save(file, result)
    print(f"{args.out}: {result.shape[1]}x{result.shape[0]}, from {result.min():.3g} to {result.max():.3g}")


def run_task2(args: Namespace) -> None:
    truth = read_labels(args.labels)
    write_task2(args.out, read_detections(args.detections, truth), truth.classes)
    print(f"{len(truth.classes)} files in {args.out}")
