"""Tracing a detector, with all that comes before and after it, into an ONNX graph."""

import io
import json
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from fusion_heads import __version__
from fusion_heads.data.registration import Extent
from fusion_heads.errors import InputError
from fusion_heads.models.export.heads import detect
from fusion_heads.models.export.preprocessing import preprocess

MARKER = "fusion-heads-onnx"
OPSET = 17
# No modality can have a slash in its name.
_THRESHOLD, _AS_FLOAT = "settings/score_threshold", "as_float/{}"


@dataclass(frozen=True)
class Interface:
    formats: dict[str, dict[str, Any]]  # of each input
    fixed_sizes: dict[str, Extent]  # of the inputs that take one size only
    outputs: dict[str, list[int | str]]  # name -> shape


class _WholeDetector(nn.Module):
    def __init__(self, detector: Any, steps: list[Any], interface: Interface) -> None:
        super().__init__()
        self.detector = detector
        self.steps = steps
        self.interface = interface

    def forward(self, score_threshold: Tensor, *images: Tensor) -> tuple[Tensor, ...]:
        formats = self.interface.formats
        raw = dict(zip(formats, images, strict=True))
        frame = preprocess(raw, formats, self.steps, self.detector.data_preprocessor)
        outputs = detect(self.detector, frame, score_threshold)
        return tuple(outputs[name] for name in self.interface.outputs)


def trace(detector: Any, steps: list[Any], interface: Interface, frame: dict[str, np.ndarray]) -> onnx.ModelProto:
    """The graph, from one example `frame`. It cannot run until `set_threshold` has been called."""
    images = [torch.tensor(frame[name][None].astype(np.float32)) for name in interface.formats]
    names = [_AS_FLOAT.format(name) for name in interface.formats]
    written = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracer warns of every size that might have become a constant. The check at other sizes settles that.
        warnings.simplefilter("ignore")
        try:
            torch.onnx.export(
                _WholeDetector(detector, steps, interface).eval(),
                (torch.tensor(0.0), *images),
                written,  # type: ignore[arg-type]
                input_names=[_THRESHOLD, *names],
                output_names=list(interface.outputs),
                dynamic_axes={name: {1: f"{name}/height", 2: f"{name}/width"} for name in names},
                opset_version=OPSET,
                dynamo=False,  # torch.export stops at MMDetection's branches on sizes
            )
        except Exception as error:  # a user's own layer can fail in any way
            reason = str(error).strip().partition("\n")[0][:300]
            raise InputError(f"This model cannot be exported, because torch cannot trace it: {reason}") from error
    model = onnx.load_from_string(written.getvalue())
    _declare(model.graph, interface)
    model.producer_name, model.producer_version = "fusion-heads", __version__
    classes = json.dumps(dict(enumerate(detector.classes, 1)))
    onnx.helper.set_model_props(model, {"classes": classes, "format": MARKER})  # `check_ours` reads the file's end
    return model


def set_threshold(model: onnx.ModelProto, score_threshold: float) -> None:
    constants = model.graph.initializer
    constant = next((own for own in constants if own.name == _THRESHOLD), None) or constants.add()
    constant.CopyFrom(onnx.numpy_helper.from_array(np.array(score_threshold, np.float32), _THRESHOLD))


def _declare(graph: onnx.GraphProto, interface: Interface) -> None:
    """Give the inputs their names and dtypes, and the outputs their shapes. The tracer has no uint16."""
    del graph.input[:]
    for name, pixel_format in interface.formats.items():
        width, height = interface.fixed_sizes.get(name, ("width", "height"))
        dtype = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(pixel_format["dtype"]))
        graph.input.append(
            onnx.helper.make_tensor_value_info(name, dtype, [1, height, width, pixel_format["channels"]])
        )
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [_AS_FLOAT.format(name)], to=onnx.TensorProto.FLOAT))
    for output in graph.output:
        dtype = output.type.tensor_type.elem_type
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, dtype, interface.outputs[output.name]))
