"""What a detector was trained to take. A checkpoint carries this, and whatever runs it must agree."""

import json
import logging
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine.logging import print_log
from pydantic import Field

from fusion_heads.compat.config_text import parse_config_text
from fusion_heads.config_files import dataset_of, streams_of
from fusion_heads.data.io.images import as_read_by_0_2
from fusion_heads.data.manifest import Manifest
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.files import check_format, format_header
from fusion_heads.models.channels import normalisation
from fusion_heads.models.configs import plain
from fusion_heads.models.datasets.transforms.maps import MapOptions
from fusion_heads.schema import Schema, validated
from fusion_heads.structures.names import class_key

VERSION = 1
CHANGEABLE = ("statistics", "format", "scale", "tiling", "maps")


class Statistics(Schema):
    mean: list[float]
    std: list[float]
    bgr_to_rgb: bool = False


class Inputs(Schema):
    """None, or a modality that `formats` lacks, means that it is not known. Nothing unknown is checked."""

    dataset: str | None = None
    classes: list[str] | None = None
    statistics: dict[str, Statistics] = Field(default_factory=dict)  # of each modality that a stream takes
    formats: dict[str, dict[str, Any]] = Field(default_factory=dict)  # modality -> how its files are read
    scales: list[list[dict[str, Any]]] | None = None  # the resizing steps of each pipeline that it is tested with
    tiling: dict[str, int | None] | None = None  # empty if the frames were not cut from scenes
    maps: dict[str, Any] | None = None  # empty if no maps are made from masks

    def stored(self) -> dict[str, Any]:
        return format_header("inputs", VERSION) | {"inputs": self.model_dump()}


def config_inputs(cfg: Any, split: str, manifest: Manifest | None = None) -> Inputs:
    """What a config feeds its model on a split. Only the split's manifest tells the formats and the tiling."""
    model, dataset = cfg["model"], dataset_of(cfg, split)
    sensors = {name: model["sensors"][name] for stream in streams_of(model) for name in stream}
    sensors = normalisation(sensors, model["data_preprocessor"].get("weights_expect"))
    tested = [dataset_of(cfg, name) for name in (("val", "test") if split == "train" else (split,))]
    inputs = Inputs(
        dataset=dataset.get("name"),
        classes=list(model["classes"]),
        statistics={name: _statistics(sensor) for name, sensor in sensors.items()},
        scales=[list(_resizing(plain(own.get("pipeline", [])))) for own in tested if own] or None,
        maps=_kind_of_map(plain(dataset.get("maps")), model["classes"]),
    )
    if manifest is not None:
        tiling = Tiling.of_manifest(manifest)
        inputs.tiling = asdict(tiling) if tiling else {}
        inputs.formats = {name: dict(own) for name, own in manifest.modalities.items() if name in sensors}
    return inputs


def checkpoint_inputs(location: str, checkpoint: dict[str, Any]) -> Inputs:
    """Bare weights know nothing, and a checkpoint of release 0.2 knows what the text of its config says."""
    meta = checkpoint.get("meta", {})
    if "fusion_heads_inputs" in meta:
        check_format(Path(location), meta["fusion_heads_inputs"], "inputs", VERSION)
        return validated(Inputs, meta["fusion_heads_inputs"].get("inputs"), location)
    cfg = parse_config_text(meta.get("cfg"))
    try:
        inputs = config_inputs(cfg, "train")
    except (KeyError, TypeError, AttributeError, ValueError):  # not one of our configs
        return Inputs(classes=meta.get("dataset_meta", {}).get("classes"))
    for name in inputs.statistics:
        sensor = cfg["model"]["sensors"][name]
        stated = {"dtype": sensor["dtype"]} if "dtype" in sensor else {}
        inputs.formats[name] = as_read_by_0_2({"channels": len(sensor["mean"]), **stated})
    return inputs


def allowed_changes(cfg: Any) -> set[str]:
    """The config's `allow_changed`: the inputs in which it overrules a checkpoint."""
    given = cfg.get("allow_changed") or []
    names = list(given) if isinstance(given, list | tuple) else [given]
    if unknown := [name for name in names if name not in CHANGEABLE]:
        raise InputError(f"allow_changed has {unknown[0]!r}. Give a list of some of {', '.join(CHANGEABLE)}.")
    return set(names)


def reconciled(given: Inputs, trained: dict[str, Inputs], allowed: Collection[str]) -> Inputs:
    """The inputs to run with, from those `given` by a config and those of each checkpoint, by its location.

    The checkpoints' statistics replace the config's, and they fill in what it leaves unknown. Any other difference
    is refused, unless it is `allowed`.
    """
    inputs = given.model_copy(deep=True)
    for location, own in trained.items():
        if own.classes and own.classes != given.classes:
            raise InputError(f"{location}: was trained on {own.classes}, but model.classes is {given.classes}.")
        if own.dataset and given.dataset and own.dataset != given.dataset:
            print_log(f"{location} was trained on the dataset {own.dataset}, and now gets {given.dataset}.", "current")
        for kind, what, then, now in _differences(own, inputs):
            if kind not in allowed:
                raise InputError(
                    f"{location}: was trained with {what} {_shown(then, now)}, but this run has {_shown(now, then)}. "
                    f"Use the config and data that it was trained with, or pass --cfg-options allow_changed={kind}."
                )
        if "format" not in allowed:
            for name in own.formats.keys() & inputs.statistics.keys():
                inputs.formats[name] = own.formats[name] | inputs.formats.get(name, {})
        if inputs.tiling is None and "tiling" not in allowed:
            inputs.tiling = own.tiling
    if "statistics" not in allowed:
        inputs.statistics = {name: _own_statistics(name, own, trained) for name, own in given.statistics.items()}
    return inputs


def _differences(trained: Inputs, given: Inputs) -> Iterator[tuple[str, str, Any, Any]]:
    """Each one's name in `allow_changed`, its name in a message, and its two values."""
    for name in trained.formats.keys() & given.formats.keys():
        then, now = trained.formats[name], given.formats[name]
        keys = {"bands", "registration"} | (then.keys() & now.keys() & {"channels", "dtype"})
        if any(then.get(key) != now.get(key) for key in keys):
            yield "format", f"{name} files of", then, now
    for scale in given.scales or ():
        if trained.scales is not None and scale not in trained.scales:
            yield "scale", "test-time resizing", trained.scales[-1], scale
    if trained.tiling is not None and given.tiling is not None and _view(trained.tiling) != _view(given.tiling):
        yield "tiling", "the tiling", trained.tiling, given.tiling
    if "maps" in trained.statistics.keys() & given.statistics.keys() and trained.maps != given.maps:
        yield "maps", "maps of", trained.maps, given.maps


def _own_statistics(name: str, given: Statistics, trained: dict[str, Inputs]) -> Statistics:
    known = [(location, own.statistics[name]) for location, own in trained.items() if name in own.statistics]
    if not known:
        return given
    location, statistics = known[0]
    if other := next((other for other, own in known if own != statistics), None):
        raise InputError(
            f"{location} and {other} were trained with different statistics for {name}, but the members of a late "
            "model share one input. Test each alone, and fuse the saved detections."
        )
    if len(statistics.mean) != len(given.mean):
        raise InputError(
            f"{location}: was trained on {len(statistics.mean)} channel(s) of {name}, but model.sensors.{name} has "
            f"{len(given.mean)}. Use the config that it was trained with."
        )
    if statistics != given:
        message = f"{name} is normalised as {location} was trained ({statistics}), not as the config says ({given})."
        print_log(message, "current", logging.WARNING)
    return statistics


def _statistics(sensor: dict[str, Any]) -> Statistics:
    return Statistics(mean=sensor["mean"], std=sensor["std"], bgr_to_rgb=bool(sensor.get("bgr_to_rgb")))


def _resizing(steps: list[Any]) -> Iterator[dict[str, Any]]:
    for step in steps:
        if not isinstance(step, dict):
            continue
        if "Resize" in str(step.get("type")):
            yield {key: value for key, value in step.items() if key not in ("backend", "_scope_")}
        yield from _resizing(step.get("transforms", []))


def _kind_of_map(maps: dict[str, Any] | None, classes: list[str]) -> dict[str, Any]:
    """What the maps mean. `shift`, `fault`, `seed` and `realign` only say how well the masks lie on the frame."""
    if not maps:
        return {}
    options = validated(MapOptions, maps, "dataset.maps")
    kind: dict[str, Any] = {"method": options.method, "classes": list(map(class_key, options.classes or classes))}
    if options.method == "neighbourhood":
        kind |= {"alpha": options.alpha, "radius": options.radius}
    return kind


def _view(tiling: dict[str, int | None]) -> tuple[int | None, bool]:
    """What a frame shows depends on its size and on whether it is a tile, but not on how far tiles overlap."""
    return tiling.get("size"), tiling.get("overlap") is None


def _shown(value: Any, other: Any) -> str:
    """`value` without the entries in which it equals `other`."""
    if isinstance(value, dict):
        value = {key: entry for key, entry in value.items() if other.get(key) != entry} or value
    return json.dumps(value) if value else "none"
