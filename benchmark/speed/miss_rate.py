"""The KAIST miss rate (all, day and night) beside the public Python evaluator, with every file already read.

    python benchmark/speed/miss_rate.py --peer evaluation_script.py LABELS DETECTIONS... [--json]

The peer is your own copy of `evaluation_script/` from github.com/sejong-rcv/MLPD-Multi-Label-Pedestrian-Detection.
"""

import argparse
import io
import runpy
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from timing import show, side_by_side

from fusion_heads.late import read_detections
from fusion_heads.metrics import Labels, Metric, read_labels


def peer_scores(evaluator: Any, labels: Any, results: Any, truth: Labels) -> None:
    for images in (truth.images, *(truth.images[mask] for mask in truth.tags.values())):
        evaluation = evaluator(labels, results, "bbox", "peer")
        evaluation.params.catIds, evaluation.params.imgIds = [1], images.tolist()
        evaluation.evaluate(0)
        evaluation.accumulate()
        evaluation.summarize(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("detections", type=Path, nargs="+")
    parser.add_argument("--peer", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    sys.path.insert(0, str(args.peer.parent))
    peer, truth, cases = runpy.run_path(str(args.peer)), read_labels(args.labels), []
    with redirect_stdout(io.StringIO()):
        labels = peer["KAIST"](str(args.labels))
        for path in args.detections:
            ours = partial(Metric("miss-rate").score, truth, read_detections(path, truth))
            theirs = partial(peer_scores, peer["KAISTPedEval"], labels, labels.loadRes(str(path)), truth)
            cases.append(side_by_side(path.name, ours, "KAISTPedEval", theirs, args.repeats))
    show(cases, args.json)


if __name__ == "__main__":
    main()
