"""The miss-rate curve as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, replacing
from fusion_heads.metrics.miss_rate import miss_curves
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

_SIGNATURE = "fusion-heads eval"
_SIGNATURE_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
_LONGEST_NAME = 30


def plot_miss_rate(path: Path, truth: Labels, results: dict[str, Detections], setting: str = "reasonable") -> None:
    """A panel for all frames and one for each tag, with a curve for each of `results`."""
    suffix = path.suffix.lower()
    if suffix not in _SIGNATURE_KEYS:
        raise InputError(f"{path}: name the plot .png, .svg or .pdf.")
    check_ours(path, _SIGNATURE)
    metric = Metric("miss-rate", setting)
    matched = {name: metric.match(truth, detections) for name, detections in results.items()}
    panels = {"all": np.ones(len(truth.images))} | {tag: mask.astype(float) for tag, mask in truth.tags.items()}
    figure = Figure(figsize=(4.5 * len(panels), 4), layout="constrained")
    [all_axes] = figure.subplots(1, len(panels), squeeze=False)
    for axes, (tag, weights) in zip(all_axes, panels.items(), strict=True):
        for name, matches in matched.items():
            [per_image], [missed] = miss_curves(matches, weights[None])
            label = f"{metric.headline(matches, weights):.2f}%  {_shortened(name)}"
            # The curve runs level from its last hit to beyond the right edge.
            x, y = np.append(per_image, 1e3).clip(1e-9), 100 * np.append(missed, missed[-1])
            axes.step(x, y, where="post", label=label)
        miss_rate_axes(axes)
        axes.set_title(f"{setting}, {tag}", parse_math=False)
        for text in axes.legend(loc="upper right").get_texts():
            text.set_parse_math(False)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=suffix[1:], dpi=110, metadata={_SIGNATURE_KEYS[suffix]: _SIGNATURE})


def miss_rate_axes(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    for axis, ticks in ((axes.xaxis, [0.001, 0.01, 0.1, 1, 10]), (axes.yaxis, [1, 2, 5, 10, 20, 50, 100])):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlabel="false positives per image", ylabel="miss rate (%)", xlim=(0.001, 10), ylim=(1, 100))
    axes.grid(alpha=0.3)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
