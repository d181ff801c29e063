"""A ranking as tables of plain cells, and as JSON data."""

from dataclasses import asdict
from typing import Any

from fusion_heads.late.panel.ranking import BEST_SOURCE, WBF, PanelScore, Ranking, Standing
from fusion_heads.late.panel.sets import PanelSet

Table = dict[str, Any]  # `about`, `columns` and `rows`, as a record of tables holds them


def set_table(ranking: Ranking, panel_set: PanelSet) -> Table:
    """Every method's scores on one set, each with its differences from the two baselines."""
    best = ranking.baselines[panel_set.name][BEST_SOURCE]
    columns, source_row = ["rule"], [BEST_SOURCE]
    for measure, resampled in best.items():
        columns += [measure, f"minus {WBF}", f"minus {BEST_SOURCE}"]
        source_row += [f"{resampled.value:.2f}", "", ""]
    rows = [source_row]
    for standing in ranking.standings:
        if scores := standing.scores.get(panel_set.name):
            cells = [(f"{one.value:.2f}", difference(one, WBF), difference(one, BEST_SOURCE)) for one in scores]
            rows.append([standing.name, *(cell for three in cells for cell in three)])
    direction = "Lower" if panel_set.metric.lower_is_better else "Higher"
    units = next(iter(best.values())).units
    about = f"{panel_set.name}: {panel_set.about}. {direction} is better; {units} videos or blocks are resampled."
    return {"about": about, "columns": columns, "rows": rows}


def summary_table(ranking: Ranking) -> Table:
    about = (
        f"The smallest worst loss comes first. It is the most points by which a rule is behind {WBF} or the "
        f"{BEST_SOURCE}, on any set and measure. The last two columns count sets with a gap beyond the 95% interval."
    )
    columns = ["rule", "worst loss", "where", f"worst against {WBF}", f"losses to {WBF}", f"wins over {WBF}"]
    rows = []
    for standing in _scored(ranking):
        worst = standing.worst_loss()
        where = f"{worst.set} {worst.measure}, to {worst.baseline}" if worst.points > 0 else ""
        counts = [str(len(standing.sets_with(verdict, WBF))) for verdict in ("loss", "win")]
        against_wbf = standing.worst_loss([WBF]).points
        rows.append([standing.name, f"{max(0, worst.points):.2f}", where, f"{max(0, against_wbf):.2f}", *counts])
    return {"about": about, "columns": columns, "rows": rows}


def difference(score: PanelScore, baseline: str) -> str:
    gap = score.against[baseline]
    if gap.low == gap.high == 0:
        return "0"
    return f"{gap.value:+.2f} ({gap.low:+.2f} to {gap.high:+.2f}) {score.verdict(baseline)}"


def as_text(table: Table) -> str:
    lines = [table["columns"], *table["rows"]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in lines]
    return "\n".join([table["about"], *(f"  {line.rstrip()}" for line in padded)])


def as_data(ranking: Ranking) -> dict[str, Any]:
    sets = {one.name: {"about": one.about, "sources": ranking.sources[one.name]} for one in ranking.sets}
    rules = [
        {
            "rule": standing.name,
            "worst_loss": None if standing.error else asdict(standing.worst_loss()),
            "error": standing.error,
            "sets": {
                name: {one.measure: _score_data(one) for one in scores} for name, scores in standing.scores.items()
            },
        }
        for standing in ranking.standings
    ]
    return {"sets": sets, "rules": rules}


def _score_data(score: PanelScore) -> dict[str, Any]:
    against = {name: asdict(gap) | {"verdict": score.verdict(name)} for name, gap in score.against.items()}
    return {"value": score.value, "against": against}


def _scored(ranking: Ranking) -> list[Standing]:
    return [standing for standing in ranking.standings if not standing.error]
