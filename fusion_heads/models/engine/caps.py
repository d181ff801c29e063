"""Noticing that a detector's `max_per_img` has cut detections."""

from collections.abc import Sequence
from typing import Any

from fusion_heads.models.detectors.late_fusion import LateFusion


class Caps:
    """The most detections that a model, or each member of a late one, keeps in a frame."""

    def __init__(self, model: Any) -> None:
        detectors = dict(model.members.items()) if isinstance(model, LateFusion) else {None: model}
        self._caps: dict[str | None, int] = {}
        self._key = "model.test_cfg.max_per_img"
        for name, detector in detectors.items():
            limits = getattr(detector, "test_cfg", None) or {}
            if isinstance(limits.get("rcnn"), dict):
                limits, self._key = limits["rcnn"], "model.test_cfg.rcnn.max_per_img"
            # A DETR has no threshold, and always gives its best `max_per_img`.
            if limits.get("max_per_img", 0) > 0 and "score_thr" in limits:
                self._caps[name] = limits["max_per_img"]

    def cut_score(self, sample: dict[str, Any]) -> float | None:
        """The score at which a frame's detections were cut, or None if they stayed under the cap."""
        scores = sample.get("member_scores") or {None: sample["pred_instances"]["scores"]}
        full = [scores[name] for name, cap in self._caps.items() if name in scores and len(scores[name]) >= cap]
        return max((float(own.min()) for own in full), default=None)

    def warning(self, cut_scores: Sequence[float | None]) -> str | None:
        """From the `cut_score` of every frame."""
        cut = [score for score in cut_scores if score is not None]
        if not cut:
            return None
        return (
            f"{len(cut)} of {len(cut_scores)} frames reached the cap of {min(self._caps.values())} detections, which "
            f"cut any with a score under {max(cut):.3g}. Raise {self._key} to keep them."
        )
