"""Late fusion beside ensemble-boxes, on the same detections already in memory.

    pip install ensemble-boxes
    python benchmark/speed/fusion.py [A.txt B.txt ...] [--json]

With no files, the detections are generated. Splitting them by image and scaling them for the peer is not timed.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ensemble_boxes
import numpy as np
from timing import show, side_by_side

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late import Detections, fuse, read_detections, weighted_boxes_fusion
from fusion_heads.late.registry import DEFAULT_RULE
from fusion_heads.structures.join import aligned

ONE_BY_ONE = 500
# Our rule -> the peer's function with the same constants. Rules that it lacks stand beside its WBF.
PEERS = {
    "wbf": partial(ensemble_boxes.weighted_boxes_fusion, iou_thr=0.55),
    "nms": partial(ensemble_boxes.nms, iou_thr=0.5),
    "soft-nms": partial(ensemble_boxes.soft_nms, iou_thr=0.5, sigma=0.5, thresh=0.001),
}


def by_image(sources: list[Detections]) -> list[tuple[list, list, list]]:
    low, high = min(s.boxes.min() for s in sources), max(s.boxes.max() for s in sources)
    inputs = []
    for image in np.unique(np.concatenate([source.image for source in sources])):
        in_image = [source[source.image == image] for source in sources]
        fired = [source for source in in_image if len(source)]
        boxes = [(source.boxes - low) / (high - low) for source in fired]
        inputs.append((boxes, [source.scores for source in fired], [source.labels for source in fired]))
    return inputs


def each_image(function: Callable, inputs: list[tuple[list, list, list]]) -> None:
    for boxes, scores, labels in inputs:
        function(boxes, scores, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    if args.files:
        sets = {"files": aligned([read_detections(path, probabilities=True) for path in args.files])}
    else:
        sets = {
            "2,252 frames, 2 sources": simulate(2252, [SimulatedDetector()] * 2, seed=1)[1],
            "5,000 frames, 4 sources": simulate(5000, [SimulatedDetector()] * 4, seed=2, classes=3)[1],
        }
    cases = []
    for name, sources in sets.items():
        inputs = by_image(sources)
        for rule in dict.fromkeys([DEFAULT_RULE, "bayes", *PEERS]):
            peer = PEERS.get(rule, PEERS["wbf"])
            ours, theirs = partial(fuse, sources, rule), partial(each_image, peer, inputs)
            label = f"ensemble_boxes.{peer.func.__name__}"
            cases.append(side_by_side(f"{rule}, {name}", ours, label, theirs, args.repeats))
        frames = inputs[:ONE_BY_ONE]
        ours, theirs = partial(each_image, weighted_boxes_fusion, frames), partial(each_image, PEERS["wbf"], frames)
        case = f"weighted_boxes_fusion on {len(frames)} frames one by one, {name}"
        cases.append(side_by_side(case, ours, "ensemble_boxes.weighted_boxes_fusion", theirs, args.repeats))
    show(cases, args.json)


if __name__ == "__main__":
    main()
