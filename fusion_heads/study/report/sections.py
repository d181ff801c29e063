"""The report's section for a study, or for a comparison that trains nothing."""

from pathlib import Path

import numpy as np

from fusion_heads.study.records import Record
from fusion_heads.study.report import chart_data
from fusion_heads.study.report.cells import costs, latency, mean, split_name, title
from fusion_heads.study.report.charts import Chart
from fusion_heads.study.report.markdown import escape, link, table
from fusion_heads.study.report.recorded import RecordedStudy


class Page:
    """Writes sections with links relative to `base`, and gathers the charts that they show."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.charts: list[Chart] = []

    def study(self, study: RecordedStudy) -> list[str]:
        header = study.header
        origin = (
            "**Generated data:** these scores say nothing about real sensors." if header["generated"] else "Measured."
        )
        parts = [f"## {escape(header['title'])}", *map(escape, header["about"].split("\n\n"))]
        parts[1] = f"{origin} {parts[1]}".strip()
        parts += [
            f"**Failed: {escape(failure['row'])}, seed {failure['seed']}.** {escape(failure['failed'])}"
            for failure in study.failures.values()
        ]
        if not study.rows:
            return parts
        return [
            *parts,
            _verdict(study),
            self._rows(study),
            _machines(study),
            self._shown(chart_data.against_latency(study)),
            *_details(study),
            self._shown(chart_data.miss_rates(study)),
            *map(self._shown, chart_data.heat_maps(study)),
            _own_class(study),
            *_sweep(study),
            self._shown(chart_data.against_shift(study)),
        ]

    def tables(self, path: Path, content: Record) -> list[str]:
        parts = [f"## {escape(content['title'])}", f"Record: {link(path.name, path, self.base)}."]
        for number, one in enumerate(content["tables"], 1):
            lines = ([f"{c:.2f}" if isinstance(c, float) else escape(c) for c in row] for row in one["rows"])
            parts += [escape(one["about"]), table([escape(column) for column in one["columns"]], lines)]
            if "curves" in one:
                picture = path.with_name(f"{path.stem}-{number}.svg")
                parts.append(self._shown(chart_data.curves(picture, one["curves"]["title"], one["curves"]["lines"])))
        return parts

    def _shown(self, chart: Chart | None) -> str:
        if chart is None:
            return ""
        self.charts.append(chart)
        return f"!{link(chart.title, chart.path, self.base)}"

    def _rows(self, study: RecordedStudy) -> str:
        splits = ("val", "test") if any("test" in record["scores"] for record in study.records.values()) else ("val",)
        paths = {(record["row"], record["seed"]): path for path, record in study.records.items()}
        lines = [
            [
                escape(row),
                self._method(study.first(row)),
                *(mean(study.values(row, split)) for split in splits),
                "baseline" if row == study.baseline else str(study.gain(row) or "not scored"),
                *costs(study, row).values(),
                " ".join(link(str(seed), paths[row, seed], self.base) for seed in seeds),
            ]
            for row, seeds in study.rows.items()
        ]
        scores = [*(f"{split} {title(study.key)}" for split in splits), f"{study.split} gain (95% interval)"]
        return table(["row", "method", *scores, "parameters (M)", "latency (ms)", "training (min)", "seeds"], lines)

    def _method(self, record: Record) -> str:
        if "rule" in record:
            boxes = record["options"].get("boxes", "best")
            text = f"{'calibrated ' * record['calibrated']}{record['rule']} of {' + '.join(record['sources'])}"
            method = escape(text if boxes == "best" else f"{text}, {boxes} boxes")
        elif "sources" in record:
            method = escape("the {} detector, with masks realigned by {}".format(*record["sources"]))
        else:
            config = next((c for up in (".", "..") if (c := self.base / up / record["config"]).is_file()), None)
            method = link(config.name, config, self.base) if config else escape(record["config"])
        note = f", {escape(record['note'])}" if record.get("note") else ""
        return f"{'*control:* ' if record.get('control') else ''}{method}{note}"


def _verdict(study: RecordedStudy) -> str:
    """The best is sought among the rows with the most seeds, because one seed can be lucky."""
    most = max(map(len, study.rows.values()))
    full = [row for row, seeds in study.rows.items() if len(seeds) == most]
    best, split = study.best(full), split_name(study.split)
    others = [row for row in study.rows if row != best and not study.first(row).get("control")]
    if best is None or not others:
        return ""
    gains = {row: gain for row in others if (gain := study.gain(row, best))}
    groups = {
        name: ", ".join(escape(row) for row, gain in gains.items() if gain.verdict == verdict)
        for verdict, name in (("win", "better than it"), ("tie", "tied with it"))
    }
    against = "".join(f" On {split}, {name}: {rows}." for name, rows in groups.items() if rows)
    among = f", of the rows with {most} seeds" * (len(full) < len(study.rows))
    return f"Best on validation{among}: **{escape(best)}**.{against}"


def _machines(study: RecordedStudy) -> str:
    trained = {f"{r['device']}, {r['precision']}, torch {r['versions']['torch']}" for r in study.records.values()}
    timed = {f"{one['device']}, {one['precision']}" for row in study.rows if (one := latency(study, row))}
    kinds = {"Trained": trained, "Timed": timed}
    return " ".join(f"{kind} on {escape('; '.join(sorted(machines)))}." for kind, machines in kinds.items() if machines)


def _details(study: RecordedStudy) -> list[str]:
    scores = (study.first(row)["scores"][study.split]["values"] for row in study.rows)
    keys = [key for key in dict.fromkeys(key for score in scores for key in score) if key not in (study.key, "AP75")]
    lines = ([escape(row), *(mean(study.values(row, study.split, key)) for key in keys)] for row in study.rows)
    about = f"{'AP, and ' * ('AP' in keys)}{title(study.key)} in detail, on {split_name(study.split)}:"
    return [about[0].upper() + about[1:], table(["row", *(escape(title(key)) for key in keys)], lines)] if keys else []


def _own_class(study: RecordedStudy) -> str:
    """The heat map's diagonal against the rest of its columns, for rows that are named after classes."""
    named = [row for row in study.rows if study.values(row, study.split, f"AP50/{row}")]
    if not study.header.get("heat_map") or len(named) < 2:
        return ""
    scores = np.array([[np.mean(study.values(row, study.split, f"AP50/{name}")) for row in named] for name in named])
    own, others = scores.diagonal(), scores[~np.eye(len(named), dtype=bool)].reshape(len(named), -1)
    leads = own - others.mean(axis=1)
    return (
        f"In its own class, a row's AP50 differs from the mean of the other classes' rows by {leads.mean():+.1f} on "
        f"average. It is above that mean in {(leads > 0).sum()} of {len(named)} classes, and above all of those rows "
        f"in {(own > others.max(axis=1)).sum()}."
    )


def _sweep(study: RecordedStudy) -> list[str]:
    swept = {row: faults for row in study.rows if (faults := study.swept(row))}
    columns = list(dict.fromkeys(fault for faults in swept.values() for fault in faults))
    lines = [
        [escape(row), mean(study.values(row, "val")), *(mean(own[f]) if f in own else "not used" for f in columns)]
        for row, own in swept.items()
    ]
    about = f"Validation {title(study.key)} with one input spoiled, and nothing trained or fitted again:"
    return [about, table(["row", "as above", *map(escape, columns)], lines)] if lines else []
