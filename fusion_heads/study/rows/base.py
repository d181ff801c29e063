"""What every kind of row can say of itself: what it is made from, its detections, and their recipe."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import BeforeValidator, Field

from fusion_heads.errors import InputError
from fusion_heads.files import digest
from fusion_heads.metrics import Labels, Metric
from fusion_heads.recipes import Recipe, combined
from fusion_heads.schema import Schema
from fusion_heads.structures.detections import Detections
from fusion_heads.study.faults import Fault, faults_of
from fusion_heads.study.inputs import RunInputs
from fusion_heads.study.records.schema import Latency
from fusion_heads.study.run import Prediction, Run


def _tuple_from_text(value: Any) -> Any:
    """The docs write a config's pairs as Python does, `(0, 0)`, which YAML leaves as text."""
    if isinstance(value, str) and value.startswith("(") and value.endswith(")"):
        try:
            return ast.literal_eval(value)
        except (SyntaxError, ValueError):
            return value
    return value


Options = dict[str, Annotated[Any, BeforeValidator(_tuple_from_text)]]


class RowSpec(Schema):
    """The keys that any row may have."""

    sweep: bool | list[str] = Field(default=False, description="Whether to spoil each modality in turn, or which ones.")
    control: bool = False
    single_seed: bool = False
    note: str = ""

    def needs(self) -> list[str]:
        """The rows above it whose detections or weights it is made from."""
        return []

    def check(self, above: dict[str, "RowSpec"], study_folder: Path) -> None:
        """Refuse what is wrong with it, as far as that shows without reading a config."""

    def describe(self) -> str:
        raise NotImplementedError

    def definition(self) -> dict[str, Any]:
        """The keys that say what the row is, without those that say how it is shown or how often it is run."""
        return self.model_dump(exclude_defaults=True, exclude=set(RowSpec.model_fields))


def check_named_above(key: str, names: list[str], above: dict[str, RowSpec], kinds: tuple[type, ...]) -> None:
    known = [name for name, spec in above.items() if isinstance(spec, kinds)]
    for name in names:
        if name not in known:
            raise InputError(
                f"{key} names {name!r}, which is no trained row above it. Use {', '.join(known) or 'one'}."
            )


@dataclass(frozen=True)
class Context:
    """What the rows of one seed of a study share."""

    seed: int
    study_folder: Path  # where the study's file lies
    work_folder: Path
    cfg_options: dict[str, Any]
    folds: int | None
    data_root: Path | None
    inputs: RunInputs


class Timer(Protocol):
    def of_row(self, row: "Row") -> Latency: ...

    def of_prediction(self, prediction: Prediction) -> Latency: ...

    def median_ms(self, step: Callable[[int], object], frames: int) -> float: ...


class Row(ABC):
    """One row of a study, for one seed."""

    Spec: ClassVar[type[RowSpec]]
    has_detector: ClassVar[bool] = True  # if not, its runs only say which frames it is scored on, and cost it nothing

    def __init__(self, name: str, spec: Any, above: dict[str, "Row"], context: Context) -> None:
        self.name, self.spec, self.seed = name, spec, context.seed
        self.own_runs: list[Run] = []  # what is trained for this very row: one run, or one for each fold

    @abstractmethod
    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        """What must be predicted before `detections` can be called."""

    @abstractmethod
    def detections(self, split: str, fault: Fault | None = None) -> Detections: ...

    @abstractmethod
    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe: ...

    @abstractmethod
    def latency(self, timer: Timer) -> Latency: ...

    def training_recipe(self) -> Recipe | None:
        return combined([run.recipe for run in self.own_runs]) if self.own_runs else None

    def fitted(self, split: str) -> list[dict[str, Any]] | None:
        """What was fitted on validation to make the detections of this split."""
        return None

    def check(self) -> None:
        """Refuse what shows only once the configs and the data have been read."""
        used = self.modalities()
        for name in self.spec.sweep if isinstance(self.spec.sweep, list) else []:
            if name not in used:
                raise InputError(f"cannot sweep {name!r}. It uses {', '.join(used)}.")
        if len({self.data("val", run) for run in self.runs()}) > 1:
            raise InputError("its sources use different data, so they cannot be fused.")

    def runs(self) -> list[Run]:
        """The runs whose checkpoints its detections come from."""
        return list(dict.fromkeys(prediction.run for prediction in self.predictions("val")))

    def modalities(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs() for name in run.modalities))

    def uses_masks(self) -> bool:
        return any(run.makes_maps for run in self.runs())

    def faults(self) -> list[Fault]:
        """What its sweep tries."""
        swept = self.modalities() if self.spec.sweep is True else self.spec.sweep or []
        return faults_of(swept, self.uses_masks())

    def metric(self, split: str) -> Metric:
        return self.runs()[0].metric(split)

    def truth(self, split: str) -> Labels:
        """The labels of the frames that its detectors were given."""
        first = self.predictions(split)[0]
        truth = first.run.inputs.truth(first.run.dataset(split))
        if first.run.fold is not None:  # the folds together hold every frame
            return truth
        return truth.shown(first.read().seen)

    def labels_digest(self, split: str) -> str:
        run = self.runs()[0]
        return run.inputs.labels(run.dataset(split))

    def data(self, split: str, run: Run | None = None) -> str:
        run = run or self.runs()[0]
        return digest([run.inputs.pixels(run.dataset(split)), run.inputs.labels(run.dataset(split))])

    def scoring_recipe(self, split: str) -> Recipe:
        return self._scoring(split, self.detections_recipe(split).key)

    def sweep_recipe(self) -> Recipe:
        return self._scoring(
            "val", {" ".join(fault): self.detections_recipe("val", fault).key for fault in self.faults()}
        )

    def _scoring(self, split: str, detections: object) -> Recipe:
        metric = asdict(self.metric(split))
        return Recipe.of({"detections": detections, "labels": self.labels_digest(split), "metric": metric})
