"""Configs and studies of every strategy for a dataset that has only a card."""

import math
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import yaml

from fusion_heads import shipped
from fusion_heads.data.layers import unpacked
from fusion_heads.data.manifest import MASKS, SPLITS, Manifest, load_manifest
from fusion_heads.data.prepare.card import Card
from fusion_heads.files import check_ours, read_json, write_text
from fusion_heads.late.registry import DEFAULT_RULE

Streams = list[list[str]]


class Size(NamedTuple):
    name: str  # of the shipped base config
    title: str
    study_file: str
    study_suffix: str
    maps_std: int  # in early fusion. A short schedule needs large maps, as their filters start at zero.


SIZES = (
    Size("r18", "ResNet-18, small size", "study.yaml", "", 20),
    Size("r50", "ResNet-50, paper size", "study_r50.yaml", "-r50", 128),
)
RULES = (DEFAULT_RULE, "nms", "bayes", "wbf", "consensus")
FEW_FRAMES = 300  # in all splits. The held-out sixth of these could tell no strategies apart.
FOLDS = 3
_MARKER = "fusion-heads prepare writes this file"
_USUAL_CAP = 100


def write_scaffold(card: Card, train: Manifest) -> Path:
    """Write `configs/` and the studies beside the manifest, and return the small study: of the masks, if any.

    What follows from the data is written anew. What a user may have edited is written only if it is missing.
    """
    folder = train.path.parent.resolve()
    bases = {size: folder / "configs" / "_base_" / f"{size.name}.py" for size in SIZES}
    layers = _layers_with_masks(train)
    for size, path in bases.items():
        check_ours(path, _MARKER)
        if layers:
            check_ours(path.with_stem(f"maps_{size.name}"), _MARKER)
    manifests = [load_manifest(folder, split) for split in SPLITS if (folder / f"{split}.json").is_file()]
    facts = _dataset_facts(card, train, manifests)
    for size, path in bases.items():
        shipped_base = shipped.ROOT / "mm_configs" / "_base_" / f"{size.name}.py"
        write_text(path, _render("base.py", marker=_MARKER, shipped_base=str(shipped_base), **facts))
        editable = _editable_files(card, size, _folds(manifests))
        if layers:
            text = _render("maps_base.py", marker=_MARKER, size=size.name, layers=layers, std=size.maps_std)
            write_text(path.with_stem(f"maps_{size.name}"), text)
            editable |= _mask_files(card, size, _folds(manifests), has_class_masks=layers[0] in train.classes)
        for name, text in editable.items():
            if not (folder / name).exists():
                write_text(folder / name, text)
    return folder / (f"masks_{SIZES[0].study_file}" if layers else SIZES[0].study_file)


def _layers_with_masks(train: Manifest) -> list[str]:
    if MASKS not in train.modalities or "maps" in train.modalities:  # a sensor may have taken that name
        return []
    numbers = {number for image in train.images for number in unpacked(train.read(image, MASKS))}
    return [train.layers[number - 1] for number in sorted(numbers)]


def _dataset_facts(card: Card, train: Manifest, manifests: list[Manifest]) -> dict[str, Any]:
    """What the base configs of both sizes say."""
    most_objects = most_in_a_scene = 0
    for manifest in manifests:
        most_objects = max(most_objects, _most_boxes(manifest.coco))
        if manifest.labels_path != manifest.path:  # the model sees tiles, and the score is on whole scenes
            most_in_a_scene = max(most_in_a_scene, _most_boxes(read_json(manifest.labels_path)))
    return {
        "dataset": card.name,
        "metric": card.metric,
        "classes": train.classes,
        "sensors": {name: _sensor(train, name) for name in card.modalities},
        "most_objects": most_objects,
        "model_cap": _cap(most_objects),
        "proposals": 2 * _cap(most_objects),
        "scoring_cap": _cap(max(most_objects, most_in_a_scene)),
    }


def _folds(manifests: list[Manifest]) -> int | None:
    """Cross-validation needs whole frames, and a video or a frame for each fold."""
    images = [(manifest.split, image) for manifest in manifests for image in manifest.images]
    videos = {image.get("video_id", (split, image["id"])) for split, image in images}
    is_cut = any("scene" in image for _, image in images)
    return FOLDS if len(images) <= FEW_FRAMES and len(videos) >= FOLDS and not is_cut else None


def _most_boxes(coco: Any) -> int:
    counts = Counter(annotation["image_id"] for annotation in coco["annotations"])
    return max(counts.values(), default=0)


def _cap(objects: int) -> int:
    """Room for as many false detections as true ones, in whole hundreds."""
    return _USUAL_CAP * max(1, math.ceil(2 * objects / _USUAL_CAP))


def _sensor(train: Manifest, name: str) -> dict[str, Any]:
    modality = train.modalities[name]
    statistics = train.coco["info"]["statistics"][name]
    mean, std = statistics["mean"], statistics["std"]
    is_colour = modality["channels"] == 3
    if is_colour:  # measured in BGR order
        mean, std = mean[::-1], std[::-1]
    return {"mean": mean, "std": std, "bgr_to_rgb": is_colour, "dtype": modality["dtype"]}


def _editable_files(card: Card, size: Size, folds: int | None) -> dict[str, str]:
    """The text of a config for each strategy, and of the study that compares them, by path."""
    single_sensors: dict[str, Streams] = {name: [[name]] for name, own in card.modalities.items() if own.alone}
    detectors = dict(single_sensors)
    middle = _unused("middle", card.modalities)
    if len(card.modalities) > 1:
        detectors[_unused("early", card.modalities)] = [list(card.modalities)]
        detectors[middle] = [[name] for name in card.modalities]
    configs = {name: f"configs/{name}_{size.name}.py" for name in detectors}
    files = {configs[name]: _render("detector.py", size=size.name, streams=own) for name, own in detectors.items()}
    controls = {}
    if len(card.modalities) > 1:
        # The study's middle fusion is the kind that RESULTS.md recommends. The controls need the plain kind.
        concatenated = configs[middle]
        configs[middle] = f"configs/{_unused('middle_stage2_sum', detectors)}_{size.name}.py"
        files[configs[middle]] = _render("stage2_sum.py", middle=Path(concatenated).name)
        if single_sensors:
            controls = _controls(next(iter(single_sensors)), concatenated, detectors)

    members = single_sensors if len(single_sensors) > 1 else detectors
    late_rows = {}
    if len(members) > 1:
        late_config = f"configs/{_unused('late_nms', detectors)}_{size.name}.py"
        files[late_config] = _render("late_fusion.py", size=size.name, members=members)
        late_rows = {_unused(f"late-{rule}", detectors): rule for rule in RULES}

    files[size.study_file] = _render(
        "study.yaml",
        name=card.name + size.study_suffix,
        title=f"{card.name}: {size.title}",
        baseline=list(single_sensors),
        trained_rows=configs,
        late_rows=late_rows,
        sources=list(members),
        controls=controls,
        default_rule=DEFAULT_RULE,
        folds=folds,
    )
    return files


def _mask_files(card: Card, size: Size, folds: int | None, has_class_masks: bool) -> dict[str, str]:
    """As `_editable_files`, for the ways to add masks to all of the sensors."""
    sensors = list(card.modalities)
    baseline, early, encoder = (f"configs/masks_{name}_{size.name}.py" for name in ("none", "early", "encoder"))
    study = _render(
        "maps_study.yaml",
        name=f"{card.name}-masks{size.study_suffix}",
        title=f"{card.name} with masks: {size.title}",
        folds=folds,
        baseline=baseline,
        early=early,
        encoder=encoder,
        has_class_masks=has_class_masks,
    )
    return {
        baseline: _render("detector.py", size=size.name, streams=[sensors]),
        early: _render("maps_early.py", size=size.name, sensors=sensors),
        encoder: _render("maps_encoder.py", size=size.name, sensors=sensors),
        f"masks_{size.study_file}": study,
    }


def _controls(sensor: str, middle_config: str, taken: Collection[str]) -> dict[str, str]:
    rows = {"twice": f"{sensor}-twice", "reseeded": f"{sensor}-reseeded", "two_seeds": "late-two-seeds"}
    return {"sensor": sensor, "middle_config": middle_config} | {key: _unused(row, taken) for key, row in rows.items()}


def _unused(name: str, taken: Collection[str]) -> str:
    """A user may have called a modality `early`."""
    while name in taken:
        name += "-fusion"
    return name


def _render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)


def _as_python(value: Any) -> str:
    """Source for a number, a string or a list. MMEngine expands `{{ ... }}` even in strings, so braces are escaped."""
    return ascii(value).replace("{", r"\x7b")


def _as_yaml(value: str | list[str]) -> str:
    """In quotes, so that a name such as `no` or `1e3` stays text."""
    return yaml.safe_dump(value, default_style='"', default_flow_style=True, width=math.inf, allow_unicode=True).strip()


# Braces belong to Python, YAML and MMEngine here, so Jinja gets other delimiters.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    variable_start_string="<<",
    variable_end_string=">>",
    block_start_string="<%",
    block_end_string="%>",
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters.update(python=_as_python, yaml=_as_yaml)
