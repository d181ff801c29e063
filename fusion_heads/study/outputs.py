"""What each row of a study detects, for one seed, and all that this depends on."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.files import digest, read_text
from fusion_heads.late.fitting import CrossValidation, calibrate_rule
from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.maps.evidence import mask_evidence
from fusion_heads.maps.misalignment import CONDITIONS, Misalignment
from fusion_heads.maps.realignment import realigned_map
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.maps.views import Masks, check_masks, manifest_masks
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels, read_labels
from fusion_heads.study.definition import LateRow, RealignedRow, Row, Study, TrainedRow
from fusion_heads.study.records import file_name
from fusion_heads.study.running import Fault
from fusion_heads.study.runs import Run
from fusion_heads.study.sweep import faults_of


class Outputs:
    def __init__(
        self, study: Study, rows: Sequence[Row], seed: int, folder: Path, fingerprints: dict[Path, str]
    ) -> None:
        self.rows = {row.name: row for row in rows}
        self.runs: dict[str, Run] = {}
        self._folds: dict[str, CrossValidation] = {}
        for row in rows:
            if isinstance(row, TrainedRow):
                place, start = folder / file_name(row.name), self.runs[row.start] if row.start else None
                self.runs[row.name] = Run(row, seed + row.seed_offset, place, study.data_root, fingerprints, start)
            self._check(row)

    def runs_of(self, row: Row) -> list[Run]:
        """The runs whose checkpoints the row's detections come from."""
        if isinstance(row, TrainedRow):
            return [self.runs[row.name]]
        return list(dict.fromkeys(run for name in row.sources for run in self.runs_of(self.rows[name])))

    def modalities(self, row: Row) -> list[str]:
        names = [name for run in self.runs_of(row) for stream in run.streams for name in stream]
        return list(dict.fromkeys(names + ["maps"] * _takes_masks(row)))

    def faults(self, row: Row) -> list[Fault]:
        """What the row's sweep tries."""
        swept = row.sweep if isinstance(row.sweep, list) else self.modalities(row) * row.sweep
        return faults_of(swept, _takes_masks(row) or any(run.makes_maps for run in self.runs_of(row)))

    def truth(self, row: Row, split: str) -> Labels:
        """The labels of the frames that the row's detectors were given."""
        run = self.runs_of(row)[0]
        return read_labels(run.manifest(split).labels_path).shown(read_detections(run.predict(split)).seen)

    def detections(self, row: Row, split: str, fault: Fault | None = None) -> Detections:
        if isinstance(row, TrainedRow):
            return read_detections(self.runs[row.name].predict(split, fault))
        if not isinstance(row, LateRow):
            return read_detections(self.runs[row.sources[0]].predict(split, fault, self.realigning(row, split, fault)))
        sources = [self.detections(self.rows[name], split, fault) for name in row.sources]
        keywords = find_rule(row.rule).keywords(self.masks(row, split, fault))
        if not row.calibrate:
            return fuse(sources, row.rule, **row.options, **keywords)
        if split != "val":
            truth, validation, metric, masks = self._validation(row)
            return calibrate_rule(truth, validation, metric, row.rule, row.options, masks).fuse(sources, **keywords)
        if row.name not in self._folds:  # fitted with every sensor intact
            truth, validation, metric, masks = self._validation(row)
            self._folds[row.name] = CrossValidation(truth, validation, metric, row.rule, row.options, masks)
        return self._folds[row.name].fuse(sources, **keywords)

    def realigning(self, row: Row, split: str, fault: Fault | None = None) -> dict[str, Any]:
        """What a realigned row changes in its detector's `dataset.maps`."""
        return {"shift": SHIFT, "realign": self.runs[row.sources[1]].predict(split, fault)}

    def masks(self, row: LateRow, split: str, fault: Fault | None = None) -> Masks | None:
        if not _takes_masks(row):
            return None
        condition = CONDITIONS[fault[1]] if fault and fault[0] == "maps" else {}
        return manifest_masks(self.runs_of(row)[0].manifest(split), Misalignment(**row.maps | condition))

    def recipe(self, row: Row) -> dict[str, Any]:
        """All that the row's result depends on, apart from the seed and the scored split."""
        if isinstance(row, TrainedRow):
            return self.runs[row.name].recipe
        sources = [self.recipe(self.rows[name]) for name in row.sources]
        if not isinstance(row, LateRow):
            return {"realignment": digest(_code(realigned_map)), "sources": sources}
        fitted_on = self.runs_of(row)[0].data("val") if row.calibrate else None
        masks = [row.maps, _code(realigned_map), _code(mask_evidence)] if _takes_masks(row) else []
        rule = digest([row.rule, _code(find_rule(row.rule).function), row.options, fitted_on, *masks])
        return {"rule": rule, "sources": sources}

    def _validation(self, row: LateRow) -> tuple[Any, ...]:
        run = self.runs_of(row)[0]
        sources = {f"{i}: {name}": self.detections(self.rows[name], "val") for i, name in enumerate(row.sources, 1)}
        return self.truth(row, "val"), sources, run.metric("val"), self.masks(row, "val")

    def _check(self, row: Row) -> None:
        used = self.modalities(row)
        if isinstance(row.sweep, list) and (unknown := [name for name in row.sweep if name not in used]):
            raise InputError(f"Row {row.name!r}: cannot sweep {unknown[0]!r}. It uses {', '.join(used)}.")
        if isinstance(row, RealignedRow) and not self.runs[row.sources[0]].makes_maps:
            raise InputError(f"Row {row.name!r}: realign must name a row that takes maps made from masks.")
        if _takes_masks(row):
            check_masks(self.runs_of(row)[0].manifest("val"))


def _takes_masks(row: Row) -> bool:
    return isinstance(row, LateRow) and find_rule(row.rule).masks


def _code(function: Any) -> str:
    """The function's whole file, because it may call others there."""
    return read_text(Path(inspect.getfile(function)))
