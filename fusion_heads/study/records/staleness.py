"""Comparing records with what their study, its configs, its rules and its data are now."""

import os
from dataclasses import replace
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.recipes import Recipe
from fusion_heads.study.inputs import RunInputsAtHand
from fusion_heads.study.records import version_1
from fusion_heads.study.records.captions import read_link
from fusion_heads.study.records.folder import RecordFolder
from fusion_heads.study.records.schema import Record
from fusion_heads.study.rows import Row
from fusion_heads.study.spec import load_study

_CHANGES_SHOWN = 8


def check_current(folder: RecordFolder, with_data: bool) -> None:
    """Refuse a record that is out of date, and say what has changed. What is not on this machine is taken on trust."""
    link = read_link(folder.path)
    study_file = link.study_file(folder.path) if link else None
    if link is None or study_file is None:
        return
    study = load_study(str(study_file))
    if link.data_root:
        study = replace(study, data_root=Path(os.path.normpath(folder.path / link.data_root)))
    inputs = RunInputsAtHand(with_data)
    for seed in sorted(folder.seeds()):
        rows = study.rows(seed, Path(), inputs)
        records = {path: record for path, record in folder.records.items() if record.seed == seed}
        for path, record in records.items():
            if record.row not in rows:
                raise InputError(f"{path}: {study_file} has no such row any more. Delete the record.")
            for run in rows[record.row].own_runs:
                run.weights = record.weights.get(run.name)
        # A trained row's change is the cause of its late rows' changes, so it is told first.
        for path, record in sorted(records.items(), key=lambda item: item[1].training is None):
            _check_record(path, record, rows[record.row])


def _check_record(path: Path, record: Record, row: Row) -> None:
    if record.scores["val"].scoring == version_1.SCORING:
        raise InputError(f"{path}: is from an earlier release, and bench has yet to renew it. Run bench again.")
    recipes: dict[str, tuple[Recipe, Recipe]] = {}
    if (training := row.training_recipe()) and record.training:
        recipes["training"] = (training, record.training)
    for split, score in record.scores.items():
        recipes[f"{split} detections"] = (row.detections_recipe(split), score.detections)
        recipes[f"{split} score"] = (row.scoring_recipe(split), score.scoring)
    if record.sweep:
        recipes["sweep"] = (row.sweep_recipe(), record.sweep.scoring)
    for part, (now, recorded) in recipes.items():
        if changes := now.changes_since(recorded):
            lines = "".join(f"\n  {change}" for change in changes[:_CHANGES_SHOWN])
            raise InputError(f"{path}: is out of date. Run bench again. The recipe of its {part} has changed:{lines}")
