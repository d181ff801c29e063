"""A logistic regression, for each class, on what every source says about a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion_heads.late.clusters import cluster
from fusion_heads.late.probability import class_fits, logistic_fit, logit, sigmoid
from fusion_heads.late.registry import Matcher, State, rule, unfit_state
from fusion_heads.late.soft_nms import gaussian, soft_nms_scores
from fusion_heads.structures.detections import Detections, concatenate

_POWER = 1.5
_SIGMA = 0.2
_SILENCE = 0.001  # the score that stands for no box
_CERTAINTY = 1 - 1e-6
_RUNNER_UP_COLUMN = 2
_LEAST_RUNNER_UP = 0.002


@rule("stack", one_vote=False, search={"iou": (0.4, 0.5, 0.6)})
class Stack:
    """It starts from the score of `blend`, and learns whom to believe and what an overlap with a better box costs."""

    def __init__(self, iou: float = 0.5, boxes: str = "variance") -> None:
        self.iou, self.boxes = iou, boxes
        self.shared = np.zeros(0)
        self.classes: dict[int, np.ndarray] = {}

    def fit(self, match: Matcher, sources: Sequence[Detections]) -> None:
        candidates, design = self._candidates(sources)
        matches = match(candidates)
        design = design[matches.rows]
        self.shared = np.eye(design.shape[1])[0]
        if len(design):
            self.shared = logistic_fit(design, matches.hit, centre=self.shared)
        self.classes = class_fits(design, matches.hit, matches.labels, self.shared)

    def __call__(self, sources: Sequence[Detections]) -> Detections:
        candidates, design = self._candidates(sources)
        if any(one.shape != design.shape[1:] for one in (self.shared, *self.classes.values())):
            raise unfit_state("stack", f"it needs {design.shape[1]} coefficients")
        log_odds = design @ self.shared
        for category, coefficients in self.classes.items():
            own = candidates.labels == category
            log_odds[own] = design[own] @ coefficients
        scores = sigmoid(log_odds)
        is_runner_up = design[:, _RUNNER_UP_COLUMN] > 0
        return replace(candidates, scores=scores)[~is_runner_up | (scores >= _LEAST_RUNNER_UP)]

    def state_dict(self) -> dict[str, Any]:
        return {"shared": self.shared, "classes": self.classes}

    def load_state_dict(self, state: State) -> None:
        self.shared = np.array(state["shared"], dtype=float)
        self.classes = {int(key): np.array(value, dtype=float) for key, value in dict(state["classes"]).items()}

    def _candidates(self, sources: Sequence[Detections]) -> tuple[Detections, np.ndarray]:
        """The boxes to score, and their features [N, 4 + S].

        They are each cluster's box, and as runners-up the boxes that went into one, which may be on a neighbour.
        """
        clusters = cluster(sources, self.iou)
        mean = ((clusters.scores**_POWER).sum(axis=1) / clusters.present.sum(axis=1)) ** (1 / _POWER)
        fused = clusters.fused(mean, self.boxes)
        # A source that did not see the frame is taken to agree with the others.
        votes = np.where(clusters.present, clusters.scores, mean[:, None])
        support = (logit(votes.clip(_SILENCE, _CERTAINTY)) - logit(_SILENCE)) / 3

        is_merged = np.ones(len(clusters.detections), dtype=bool)
        is_merged[clusters.best[clusters.fired.sum(axis=1) == 1]] = False
        merged = clusters.detections[is_merged]
        runners_up = replace(merged, scores=merged.scores / (2 * len(sources)), posteriors=None, variances=None)

        candidates = concatenate([fused, runners_up])
        candidates = replace(candidates, scores=candidates.scores.clip(1 - _CERTAINTY, _CERTAINTY))
        is_runner_up = np.arange(len(candidates)) >= len(fused)
        crowding = np.log(np.maximum(soft_nms_scores(candidates, gaussian(_SIGMA)) / candidates.scores, 1e-12))
        support = np.vstack([support, np.zeros((len(runners_up), len(sources)))])
        columns = [logit(candidates.scores), np.ones(len(candidates)), is_runner_up, crowding, support]
        return candidates, np.column_stack(columns)
