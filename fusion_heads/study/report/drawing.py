"""Drawing the report's charts, as SVG in which names stay text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion_heads.files import replacing
from fusion_heads.visualization.curves import miss_rate_axes

_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}


@contextmanager
def picture(path: Path, title: str, description: str) -> Iterator[Axes]:
    with rc_context(_STYLE):
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        axes.set_title(title[0].upper() + title[1:])
        yield axes
        with replacing(path) as scratch:
            figure.savefig(scratch, format="svg", metadata={"Date": None, "Description": description})


def points(axes: Axes, points: dict[str, list[Any]], score: str) -> None:
    """Each point is its latency, each seed's score, and whether it is one trained model. Names stand beside."""
    ranked = sorted(points.items(), key=lambda item: np.mean(item[1][1]))
    for rank, (name, (ms, seeds, trained)) in enumerate(ranked):
        colour, place, value = "C0" if trained else "C1", (1.03, (rank + 0.5) / len(ranked)), float(np.mean(seeds))
        axes.vlines(ms, min(seeds), max(seeds), color=colour, alpha=0.5)
        axes.plot(ms, value, "o" if trained else "s", color=colour)
        line = {"arrowstyle": "-", "color": colour, "alpha": 0.25, "linewidth": 0.7, "relpos": (0, 0.5)}
        axes.annotate(name, (ms, value), place, textcoords="axes fraction", va="center", color=colour, arrowprops=line)
    axes.set(xlabel="ms a frame (circles: one model; squares: made from other rows)", ylabel=f"{score} (bars: seeds)")
    axes.set_xlim(left=0)


def shifts(axes: Axes, lines: dict[str, list[list[float]]], score: str, level: list[Any]) -> None:
    drawn = [axes.plot(*np.transpose(line), "o-")[0] for line in lines.values()]
    axes.legend([*drawn, axes.axhline(level[1], color="grey", linestyle="--")], [*lines, level[0]])
    axes.set(xlabel="shift (% of the width)", ylabel=score)
    axes.grid(alpha=0.3)


def curves(axes: Axes, per_image: list[float], lines: dict[str, list[float]]) -> None:
    axes.legend([axes.plot(per_image, line)[0] for line in lines.values()], list(lines))
    miss_rate_axes(axes)


def heat_map(axes: Axes, columns: list[str], cells: dict[str, list[float]], spread: dict[str, list[float]]) -> None:
    """The lines of `spread` are written below the others, without colour."""
    gains = np.array(list(cells.values()))
    limit = max(np.abs(gains).max(), 1)
    colours = np.vstack([gains, np.full((len(spread), len(columns)), np.nan)])
    axes.pcolormesh(colours, cmap="RdBu", vmin=-limit, vmax=limit)
    for (y, x), value in np.ndenumerate(np.array([*cells.values(), *spread.values()])):
        text = f"{np.round(value) + 0:+.0f}" if y < len(cells) else f"±{value:.1f}"  # adding 0 turns -0 into +0
        dark = abs(colours[y, x]) > 0.6 * limit
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=7, color="white" if dark else "black")
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(colours)) + 0.5, [*cells, *spread])
    axes.invert_yaxis()
