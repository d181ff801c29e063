"""A fitted calibration: a map from each source's scores to probabilities, and each rule's constants."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import check_format, format_header, read_json, write_text
from fusion_heads.late.probability import logit, sigmoid
from fusion_heads.late.registry import fuse
from fusion_heads.structures.detections import Detections, outside_0_to_1

VERSION = 1


@dataclass(frozen=True)
class ScoreMap:
    """p = sigmoid(slope * x + offset), where x is a margin as it is, or the logit of a score from 0 to 1."""

    name: str
    margins: bool
    slope: float = 1.0
    offset: float = 0.0

    def inputs(self, scores: np.ndarray) -> np.ndarray:
        if not self.margins and outside_0_to_1(scores).any():
            raise InputError(
                f"The calibration of {self.name} is for scores from 0 to 1. Check the order of the sources."
            )
        return scores if self.margins else logit(scores)

    def apply(self, source: Detections) -> Detections:
        """The source with calibrated scores. The rest of each posterior is rescaled to what the score leaves."""
        scores = sigmoid(self.slope * self.inputs(source.scores) + self.offset)
        if source.posteriors is None:
            return replace(source, scores=scores)
        own = np.arange(source.posteriors.shape[1]) == source.labels[:, None]
        rest = np.where(own, 0, np.maximum(source.posteriors, 1e-30))
        rest *= ((1 - scores) / rest.sum(axis=1))[:, None]
        return replace(source, scores=scores, posteriors=np.where(own, scores[:, None], rest))


@dataclass(frozen=True)
class Calibration:
    sources: list[ScoreMap]
    rules: dict[str, dict[str, Any]]  # rule -> its fitted options, the best rule first

    @property
    def best_rule(self) -> str:
        return next(iter(self.rules))

    def apply(self, sources: Sequence[Detections]) -> list[Detections]:
        if len(sources) != len(self.sources):
            names = ", ".join(source.name for source in self.sources)
            raise InputError(f"The calibration is for {len(self.sources)} sources ({names}), not {len(sources)}.")
        return [score_map.apply(source) for score_map, source in zip(self.sources, sources, strict=True)]

    def fuse(self, sources: Sequence[Detections], rule: str | None = None, **options: Any) -> Detections:
        """Calibrate the sources and fuse them with the fitted constants, which `options` override."""
        return fuse(sources, rule, self, **options)

    def state_dict(self) -> dict[str, Any]:
        """All that was fitted, as plain JSON data."""
        return asdict(self)

    def save(self, path: str | Path) -> None:
        write_text(Path(path), json.dumps(format_header("calibration", VERSION) | self.state_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        content = read_json(Path(path))
        check_format(Path(path), content, "calibration", VERSION)
        try:
            return cls([ScoreMap(**source) for source in content["sources"]], dict(content["rules"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: a damaged calibration ({error}). Run fusion-heads calibrate again.") from None
