"""`Predictor` on folders, writing detections and pictures, beside the model alone on frames already loaded."""

import argparse
import copy
import tempfile

import torch
from timing import show, side_by_side

from fusion_heads.key_values import key_values
from fusion_heads.models.predictor import Predictor

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoint")
    parser.add_argument("--input", action="append", required=True, metavar="MODALITY=FOLDER")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    predictor, inputs = Predictor(args.config, args.checkpoint), key_values("--input", args.input)
    batches = [batch for sources in predictor.frames(inputs).values() for batch in predictor.load(sources).batches]

    @torch.no_grad()
    def model_alone() -> None:
        for batch in batches:
            predictor.model.test_step(copy.copy(batch))

    with tempfile.TemporaryDirectory() as out:
        case = side_by_side(f"{len(batches)} frames", lambda: predictor.run(inputs, out), "model", model_alone, 1)
    show([case], args.json)
