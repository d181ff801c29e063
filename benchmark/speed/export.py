"""`Predictor` beside its exported file in onnxruntime, on a CPU, from a frame's arrays to its boxes.

Each model is `CONFIG CHECKPOINT FILE.onnx`. Both sides get torch's number of threads, and `Predictor` runs in fp32.
"""

import argparse
from pathlib import Path

import onnxruntime
import torch
from timing import show, side_by_side

from fusion_heads.key_values import key_values
from fusion_heads.models.configs import read_config
from fusion_heads.models.predictor import Predictor


def time_model(config: str, checkpoint: str, exported: str, inputs: dict[str, str], repeats: int) -> dict:
    predictor = Predictor(read_config(config, {"model.precision": "fp32"}), checkpoint, "cpu")
    [files] = predictor.frames(inputs).values()
    images = predictor.load(files).images
    arrays = {name: image[..., ::-1].copy() if image.shape[2] == 3 else image for name, image in images.items()}
    feed = {name: array[None] for name, array in arrays.items()}

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads would slow the other side
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    return side_by_side(
        Path(exported).stem, lambda: predictor(**arrays), "onnxruntime", lambda: session.run(None, feed), repeats
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs=3, action="append", required=True, metavar=("CONFIG", "CHECKPOINT", "FILE"))
    parser.add_argument("--input", action="append", required=True, metavar="MODALITY=FILE", help="one frame")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    show([time_model(*model, key_values("--input", args.input), args.repeats) for model in args.model], args.json)
