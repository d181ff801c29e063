"""Records of version 1, which release 0.2.2 and earlier ones wrote.

The report reads them as they are. `bench` takes one over, with its checkpoint, if its run's folder shows that it was
made from the present config and data, so that an upgrade trains nothing again.
"""

import copy
import json
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fusion_heads.config_files import resolve_config
from fusion_heads.data.manifest import SPLITS, Manifest
from fusion_heads.errors import InputError
from fusion_heads.files import digest, file_digest
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.recipes import Recipe, prediction_settings, training_settings
from fusion_heads.schema import validated
from fusion_heads.study.records.captions import Captions
from fusion_heads.study.records.schema import Cost, Failure, Record, Score, Sweep
from fusion_heads.study.rows import LateRow, Row, kind_of
from fusion_heads.study.run import Run, weight_locations

Content = dict[str, Any]
_CONTEXT_THEN = {"judge": False, "everywhere": False}
SCORING = Recipe(key="version 1", settings={})


def converted(path: Path, old: Content) -> Record | Failure:
    try:
        identity = {"study": old["study"]["name"], "row": old["row"], "seed": old["seed"]}
        if "failed" in old:
            return validated(Failure, identity | {"failed": old["failed"]}, path)
        return validated(Record, identity | _record(path, old), path)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: a damaged record ({error!r}). Delete it, and run bench again.") from None


def captions(path: Path, records: list[Content]) -> Captions:
    """Each record of version 1 repeats its study's titles."""
    header = dict(records[0]["study"])
    if isinstance(header.get("heat_map"), str):
        header["seed_variance_from"] = header["heat_map"]
    in_order = sorted(records, key=lambda old: old.get("position", 0))
    rows = {old["row"]: {"note": old.get("note", ""), "control": old.get("control", False)} for old in in_order}
    return validated(Captions, header | {"rows": rows}, path)


def _record(path: Path, old: Content) -> Content:
    definition = _definition(old)
    recipe = Recipe.of(old["recipe"])
    record: Content = {
        "method": validated(kind_of(definition).Spec, definition, path).describe(),
        "definition": definition,
        "weights": dict(zip(old.get("runs") or old.get("sources") or [old["row"]], old["weights"], strict=False)),
        "cost": {key: old[key] for key in Cost.model_fields},
        "scores": {},
    }
    record |= {key: old[key] for key in ("data_options", "latency", "streams") if key in old}
    for split, score in old["scores"].items():
        kept = {key: value for key, value in score.items() if key != "seconds"}
        record["scores"][split] = kept | {"detections": recipe, "scoring": SCORING}
    if "sweep" in old:
        record["sweep"] = {"values": old["sweep"]["values"], "scoring": SCORING}
    if "config" in old:
        record["training"] = recipe
    return record


def _definition(old: Content) -> Content:
    if "config" in old:
        return {key: old[key] for key in ("config", "cfg_options", "start", "seed_offset") if key in old}
    if "rule" not in old:
        return dict(zip(("realign", "by"), old["sources"], strict=True))
    options = {key: value for key, value in old["options"].items() if (key, value) != ("boxes", "best")}
    late = {"rule": old["rule"], "sources": old["sources"], "options": options, "calibrate": old["calibrated"]}
    return late | {"maps": old.get("maps", {})}


def adopt_run(run: Run, record: Record) -> bool:
    """Whether the record is of this very run, tested in the same way. If so, the run takes over its folder."""
    recipe = _recipe_in(record)
    folder = run.folder.path.with_name(f"seed{run.seed}-{digest(recipe)}")
    config = saved_config(folder)
    if config is None or not _has_same_settings(run, config) or recipe["train"] != _fingerprint(run, "train"):
        return False
    if run.start:  # whose own record has been adopted by now, if it could be
        has_same_start = run.start.weights is not None and record.definition.get("start") == run.start.name
    else:
        has_same_start = recipe["initial_weights"] == [run.inputs.weights(one) for one in weight_locations(run.cfg)]
    if not has_same_start:
        return False
    run.weights = record.weights[run.name]
    if (folder / run.folder.checkpoint.name).is_file() and not run.folder.path.exists():
        folder.rename(run.folder.path)
        run.folder.write_cost(record.cost)
    return True


def saved_config(folder: Path) -> Config | None:
    """The resolved config that MMEngine left in a run's folder."""
    return next((resolve_config(path) for path in folder.glob("*.py")), None)


def current_scores(row: Row, record: Record) -> tuple[dict[str, Score], Sweep | None]:
    """Those that were made from the row's present weights and data, under today's recipes."""
    if record.weights != {run.name: run.weights for run in row.runs()} or not _same_method(row, record.definition):
        return {}, None
    scores = {}
    for split, score in record.scores.items():
        if score.data == _fingerprint(row.runs()[0], split):
            recipes = {"detections": row.detections_recipe(split), "scoring": row.scoring_recipe(split)}
            scores[split] = score.model_copy(update=recipes | {"data": row.data(split)})
    if record.sweep is None or list(record.sweep.values) != [" ".join(fault) for fault in row.faults()]:
        return scores, None
    return scores, Sweep(values=record.sweep.values, scoring=row.sweep_recipe())


def _same_method(row: Row, old: Content) -> bool:
    if not isinstance(row, LateRow):
        return bool(row.own_runs) or old == row.spec.definition()
    # Tests hold the built-in rules to their old output. A user's rule may have changed, and so has calibration, but
    # for the rule that takes masks.
    is_built_in = row.rule.function.__module__.startswith("fusion_heads.")
    if not is_built_in or (row.spec.calibrate and not row.rule.masks):
        return False
    if row.rule.masks:  # these were the defaults then
        old = old | {"maps": {"shift": SHIFT} | old["maps"], "options": _CONTEXT_THEN | old["options"]}
    now = row.spec.model_dump(include=set(old)) | {"options": row.rule.options(row.spec.options)}
    return Recipe.of(now) == Recipe.of(old | {"options": row.rule.options(old["options"])})


def _recipe_in(record: Record) -> Content:
    settings = record.scores["val"].detections.settings
    return settings | {"initial_weights": json.loads(settings.get("initial_weights", "[]"))}


def _has_same_settings(run: Run, old: Config) -> bool:
    now = copy.deepcopy(run.cfg)
    for split in SPLITS:  # the dataset then added this step itself
        dataset = now[f"{split}_dataloader"].dataset
        dataset.pipeline = [step for step in dataset.pipeline if step["type"] != "ProbabilityMaps"]
        if maps := old[f"{split}_dataloader"].dataset.get("maps"):
            maps.setdefault("shift", SHIFT)  # the default then
    if Recipe.of(training_settings(now, run.modalities)) != Recipe.of(training_settings(old, run.modalities)):
        return False
    # The saved config's test loader is that of whichever split was predicted last, so validation's stands for both.
    then = Recipe.of(prediction_settings(old, "val") | {"evaluator": old.val_evaluator})
    return all(
        Recipe.of(prediction_settings(now, split) | {"evaluator": now[f"{split}_evaluator"]}) == then
        for split in ("val", "test")
    )


def _fingerprint(run: Run, split: str) -> str:
    manifest = run.inputs.manifest(run.dataset(split))
    return run.inputs.once(("version 1", manifest.path), lambda: _manifest_fingerprint(manifest))


def _manifest_fingerprint(manifest: Manifest) -> str:
    frames = []
    for image in manifest.images:
        files = {name: file_digest(file) for name in manifest.modalities if (file := manifest.file(image, name))}
        frames.append([image["id"], image["tags"], files, *image.get("windows", {}).items()])
    scenes = [file_digest(manifest.labels_path)] if manifest.labels_path != manifest.path else []
    return digest([manifest.classes, manifest.modalities, frames, manifest.coco["annotations"], *scenes])
