"""A study as its records tell it."""

import statistics
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.study.records import Record, study_failures, study_records
from fusion_heads.study.report.gains import Gain, Seeds, Variance, gain, seed_noise


class RecordedStudy:
    def __init__(self, folder: Path) -> None:
        self.folder, self.records, self.failures = folder, study_records(folder), study_failures(folder)
        rows: dict[str, Seeds] = defaultdict(dict)
        for record in sorted(self.records.values(), key=lambda record: (record["position"], record["seed"])):
            rows[record["row"]][record["seed"]] = record
        self.rows = dict(rows)
        self.spread_from: RecordedStudy | None = None  # the study that `heat_map` names, if it has records
        self._check_comparable()

    @property
    def header(self) -> Record:
        return next(iter((self.records | self.failures).values()))["study"]

    @property
    def key(self) -> str:
        """Where a score keeps its headline figure."""
        return "all" if next(iter(self.records.values()))["scores"]["val"]["metric"] == "miss-rate" else "AP50"

    @cached_property
    def split(self) -> str:
        """The split that rows are compared on: test, once every row has it."""
        return "test" if all(self.values(row, "test") for row in self.rows) else "val"

    @cached_property
    def baseline(self) -> str:
        """The single sensor that did best on validation, or the first row if there is none."""
        alone = [row for row in self.rows if [len(stream) for stream in self.first(row).get("streams", [])] == [1]]
        return self.best(alone) or next(iter(self.rows))

    def best(self, rows: list[str]) -> str | None:
        """The one of `rows`, controls apart, that did best on validation."""
        sign = 1 if self.key == "all" else -1
        methods = [row for row in rows if not self.first(row).get("control")]
        return min(methods, key=lambda row: sign * statistics.mean(self.values(row, "val")), default=None)

    def first(self, row: str) -> Record:
        return next(iter(self.rows[row].values()))

    def values(self, row: str, split: str, key: str | None = None) -> list[float]:
        """A score for each of the row's seeds; none unless every seed has it, on the same data."""
        scores, key = [record["scores"].get(split) for record in self.rows[row].values()], key or self.key
        if not all(score and key in score["values"] and score["data"] == scores[0]["data"] for score in scores):
            return []
        return [score["values"][key] for score in scores]

    def swept(self, row: str) -> dict[str, list[float]]:
        """Each fault's score for each seed; none unless every seed has the same sweep."""
        sweeps = [record.get("sweep", {}).get("values", {}) for record in self.rows[row].values()]
        return {fault: [one[fault] for one in sweeps] for fault in sweeps[0] if all(fault in one for one in sweeps)}

    def gain(self, row: str, over: str | None = None, split: str | None = None) -> Gain | None:
        split, over = split or self.split, over or self.baseline
        if not (self.values(row, split) and self.values(over, split)):
            return None
        noise = self._noise(split) or (self.spread_from._noise(split) if self.spread_from else None)
        return gain(self.rows[row], self.rows[over], split, self.key, noise)

    def _noise(self, split: str) -> Variance | None:
        trained = [seeds for row, seeds in self.rows.items() if "config" in self.first(row) and row != self.baseline]
        return seed_noise(trained, self.rows[self.baseline], split, self.key)

    def _check_comparable(self) -> None:
        """Refuse the mix of old and new records that an interrupted bench, or a row taken out of a study, can leave."""
        weights = {(record["row"], record["seed"]): record["weights"][0] for record in self.records.values()}
        data = [record["scores"]["val"]["data"] for record in self.records.values()]
        for (path, record), own_data in zip(self.records.items(), data, strict=True):
            runs = zip(record.get("runs") or record.get("sources") or [], record["weights"], strict=False)
            first = self.first(record["row"])
            causes = {
                "ran another recipe than the row's other seeds": record["recipe"] != first["recipe"],
                "was scored on other data than the other rows": own_data != data[0],
                "fuses other checkpoints than its sources' records": any(
                    weights.get((name, record["seed"]), own) != own for name, own in runs
                ),
            }
            for cause in (cause for cause, applies in causes.items() if applies):
                raise InputError(f"{path}: {cause}. Run bench again, and delete the records of rows no longer studied.")


def read_studies(records: Path) -> dict[str, RecordedStudy]:
    """Each study by name, those with the most records first."""
    found = [study for folder in sorted(records.glob("*/")) if (study := RecordedStudy(folder)).rows or study.failures]
    studies = {study.header["name"]: study for study in sorted(found, key=lambda study: -len(study.records))}
    for study in found:
        if (named := studies.get(study.header.get("heat_map", ""))) and named.rows and study.rows:
            study.spread_from = named if named.key == study.key else None
    return studies
