"""Records: one small JSON file for each row and seed of a study, `<records>/<study>/<row>.seed<N>.json`."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import Field, field_validator

from fusion_heads.files import check_format, check_ours, format_header, read_json, write_text
from fusion_heads.metrics import Metric
from fusion_heads.recipes import Recipe
from fusion_heads.schema import Schema

VERSION = 2


class Cost(Schema):
    """What a training took, and where. A row made from several runs has their sum."""

    device: str
    precision: str
    parameters: int
    seconds: float = Field(description="Of training, with that of the run that it was fine-tuned from.")
    versions: dict[str, str]


class Latency(Schema):
    ms: float
    device: str
    precision: str


class Resamples(Schema):
    units: int = Field(description="How many videos, or runs of frames, were resampled.")
    scores: str = Field(description="The headline figure on each resample.")


class Score(Schema):
    """One row and seed on one split."""

    metric: str
    images: int | None = None
    values: dict[str, float]
    resamples: Resamples | None = None
    curve: str | None = Field(default=None, description="The miss rate from 0.001 to 10 false positives an image.")
    fitted: list[dict[str, Any]] | None = Field(
        default=None, description="A calibrated row's fit; on validation, each fold's."
    )
    data: str = Field(description="A hash of the frames and labels. Only scores on the same data are compared.")
    detections: Recipe = Field(description="The prediction, or the rule and its sources.")
    scoring: Recipe

    @property
    def headline_key(self) -> str:
        return Metric(self.metric).protocol.key

    @property
    def lower_is_better(self) -> bool:
        return Metric(self.metric).lower_is_better

    def headline(self) -> str:
        return f"{score_title(self.headline_key)} {self.values[self.headline_key]:.1f}"


class Sweep(Schema):
    values: dict[str, float] = Field(description="The validation headline with each fault.")
    scoring: Recipe


class Record(Schema):
    study: str
    row: str
    seed: int
    method: str = Field(description="The config of a trained row, or how the row is made from others, in words.")
    definition: dict[str, Any] = Field(description="The row's keys in the study.")
    weights: dict[str, str] = Field(description="Trained row -> the hash of the checkpoint behind this record.")
    cost: Cost
    data_options: dict[str, str] = Field(default={})
    latency: Latency | None = None
    scores: dict[str, Score]
    sweep: Sweep | None = None
    streams: list[list[str]] | None = Field(default=None, description="Of a trained row.")
    training: Recipe | None = Field(default=None, description="Of a trained row.")

    @field_validator("scores")
    @classmethod
    def _has_validation_score(cls, scores: dict[str, Score]) -> dict[str, Score]:
        if "val" not in scores or not all(score.headline_key in score.values for score in scores.values()):
            raise ValueError("expected a val score, and its metric's headline in every score.")
        return scores


class Failure(Schema):
    """Lies beside the record of a row that failed when it was last run."""

    study: str
    row: str
    seed: int
    failed: str


def score_title(key: str) -> str:
    """What a key of `Score.values` is called in a table."""
    return "miss rate" if key == "all" else key.removeprefix("AP50/").removeprefix("AP50@")


def file_name(name: str) -> str:
    """A user's name for something as one path component, different for different names."""
    return quote(name, safe="+").replace(".", "%2E")


def record_path(folder: Path, row: str, seed: int) -> Path:
    return folder / f"{file_name(row)}.seed{seed}.json"


def failure_path(record: Path) -> Path:
    return record.with_suffix(".failed")


def write_record(path: Path, record: Record | Failure) -> None:
    write_stored(path, "record", VERSION, record.model_dump(exclude_defaults=True))


def stored_content(path: Path, kind: str, version: int, content: Any = None) -> dict[str, Any]:
    """A stored file of this kind and version, without its header."""
    content = read_json(path, unique_keys=True) if content is None else content
    check_format(path, content, kind, version)
    return {key: value for key, value in content.items() if key not in ("format", "version")}


def write_stored(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    header = format_header(kind, version)
    check_ours(path, header["format"])
    write_text(path, json.dumps(header | content, indent=1, default=repr) + "\n")
