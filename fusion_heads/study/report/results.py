"""A study's results, as its records tell them."""

import statistics
from functools import cached_property
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.metrics.interval import Variance
from fusion_heads.study.records.captions import RowCaption
from fusion_heads.study.records.folder import RecordFolder, record_folders
from fusion_heads.study.records.schema import Latency, Record, Score
from fusion_heads.study.report.gains import Gain, Seeds, gain, seed_variance

# The settings of a recipe that differ from seed to seed.
_OF_ONE_SEED = (
    "randomness.seed",
    "initial_weights.",
    "weights",
    "sources.",
    "fitted_on.sources.",
    "realigned_by",
    "fold ",
)


class StudyResults:
    """`others` are all the studies of the report, by name."""

    def __init__(self, folder: RecordFolder, others: "dict[str, StudyResults] | None" = None) -> None:
        self.folder, self.captions, self._others = folder, folder.captions(), {} if others is None else others
        position = {row: index for index, row in enumerate(self.captions.rows)}
        self.rows: dict[str, Seeds] = {}
        for record in sorted(folder.records.values(), key=lambda one: (position.get(one.row, len(position)), one.seed)):
            self.rows.setdefault(record.row, {})[record.seed] = record
        for path, record in folder.records.items():
            if cause := self._why_not_comparable(record):
                raise InputError(f"{path}: {cause}. Run bench again, and delete the records of rows no longer studied.")

    @cached_property
    def key(self) -> str:
        """Where a score keeps its headline figure."""
        return self._any_score.headline_key

    @property
    def _any_score(self) -> Score:
        return next(iter(self.folder.records.values())).scores["val"]

    @cached_property
    def split(self) -> str:
        """The split that rows are compared on: test, once every row has it."""
        return "test" if all(self.values(row, "test") for row in self.rows) else "val"

    @cached_property
    def baseline(self) -> str:
        """The best on validation of the rows that the study names. By default those are the single sensors."""
        named = [row for row in self.captions.baseline if row in self.rows]
        single_sensors = [row for row in self.methods if [len(one) for one in self.first(row).streams or []] == [1]]
        return self.best(named or single_sensors) or next(iter(self.rows))

    @property
    def methods(self) -> list[str]:
        """The rows that are no controls."""
        return [row for row in self.rows if not self.caption(row).control]

    def caption(self, row: str) -> RowCaption:
        return self.captions.rows.get(row, RowCaption())

    def best(self, rows: list[str]) -> str | None:
        """The one of `rows` that did best on validation."""
        choose = min if self._any_score.lower_is_better else max
        return choose(rows, key=lambda row: statistics.mean(self.values(row, "val")), default=None)

    def first(self, row: str) -> Record:
        return next(iter(self.rows[row].values()))

    def values(self, row: str, split: str, key: str | None = None) -> list[float]:
        """A score for each of the row's seeds; none unless every seed has it, on the same data."""
        key = key or self.key
        scores = [record.scores[split] for record in self.rows[row].values() if split in record.scores]
        values = [score.values[key] for score in scores if key in score.values and score.data == scores[0].data]
        return values if len(values) == len(self.rows[row]) else []

    def swept(self, row: str) -> dict[str, list[float]]:
        """Each fault's score for each seed; none unless every seed has the same sweep."""
        sweeps = [record.sweep.values if record.sweep else {} for record in self.rows[row].values()]
        faults = [fault for fault in sweeps[0] if all(fault in sweep for sweep in sweeps)]
        return {fault: [sweep[fault] for sweep in sweeps] for fault in faults}

    def latency(self, row: str) -> Latency | None:
        return next((record.latency for record in self.rows[row].values() if record.latency), None)

    def gain(self, row: str, over: str | None = None, split: str | None = None) -> Gain | None:
        split, over = split or self.split, over or self.baseline
        if not (self.values(row, split) and self.values(over, split)):
            return None
        variance = self._seed_variance(split)
        if variance is None and (lender := self.other_study(self.captions.seed_variance_from)):
            variance = lender._seed_variance(split)
        return gain(self.rows[row], self.rows[over], split, variance)

    def other_study(self, name: object) -> "StudyResults | None":
        """The study of that name, if it has records of the same headline figure."""
        other = self._others.get(name) if isinstance(name, str) else None
        return other if other and other.rows and other.key == self.key else None

    def _seed_variance(self, split: str) -> Variance | None:
        trained = [seeds for row, seeds in self.rows.items() if self.first(row).training and row != self.baseline]
        return seed_variance(trained, self.rows[self.baseline], split)

    def _why_not_comparable(self, record: Record) -> str | None:
        """An interrupted bench, or a row taken out of a study, can leave a mix of old and new records."""
        if _shared_settings(record) != _shared_settings(self.first(record.row)):
            return "ran another recipe than the row's other seeds"
        if record.scores["val"].data != self._any_score.data:
            return "was scored on other data than the other rows"
        sources = [seeds[record.seed] for seeds in self.rows.values() if record.seed in seeds]
        for source in sources:
            if source.training and any(record.weights.get(run, own) != own for run, own in source.weights.items()):
                return "fuses other checkpoints than its sources' records"
        return None


def _shared_settings(record: Record) -> dict[str, str]:
    """The settings that every seed of a row must have in common."""
    trained = record.training.settings if record.training else {}
    settings = trained | {f"val.{name}": value for name, value in record.scores["val"].detections.settings.items()}
    return {name: value for name, value in settings.items() if not name.removeprefix("val.").startswith(_OF_ONE_SEED)}


def read_results(records: Path) -> dict[str, StudyResults]:
    """Each study by name, those with the most records first."""
    studies: dict[str, StudyResults] = {}
    for folder in sorted(record_folders(records), key=lambda folder: -len(folder.records)):
        study = StudyResults(folder, studies)
        studies[study.captions.name if study.captions.name not in studies else folder.path.name] = study
    return studies
