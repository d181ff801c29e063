"""Choose the constants of the default late rule on the panel, by their worst loss.

    python benchmark/late/choose_default.py DATA        after `fusion-heads download all --out DATA`

The grid is coarse on purpose: the default must hold on detectors that the panel does not have.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

from panel import RECORDS, SELECTION_DATA, input_hashes, whole_panel

from fusion_heads.late.panel.ranking import BEST_SOURCE, WBF, Standing, at_defaults, rank
from fusion_heads.late.panel.sets import generated_sets
from fusion_heads.late.registry import DEFAULT_RULE
from fusion_heads.study.records import write_tables

GRID = {"power": (1.0, 1.5, 2.0, 4.0), "sigma": (0.5, 2.0), "boxes": ("best", "score")}
GENERATED_SETS = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=RECORDS / "default-rule.json")
    args = parser.parse_args()

    settings = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    methods = {describe(options): at_defaults(DEFAULT_RULE, **options) for options in settings}
    sets = whole_panel(args.data)
    # A mean over pairs could hide a loss on one of them.
    singles = [
        replace(one, name=" + ".join(sources), combinations=[sources])
        for one in sets
        if len(one.combinations) > 1
        for sources in one.combinations
    ]
    standings = rank(sets, methods, print).standings
    on_singles = {standing.name: standing for standing in rank(singles, methods, print).standings}

    def losses(standing: Standing) -> int:
        return len(standing.sets_with("loss", WBF)) + len(on_singles[standing.name].sets_with("loss", WBF))

    standings.sort(key=lambda standing: losses(standing) > 0)
    rows = [[one.name, losses(one), one.worst_loss().points, one.worst_loss([WBF]).points] for one in standings]
    about = (
        f"The constants of {DEFAULT_RULE}; the first row is the default of fusion-heads fuse. It has the smallest "
        f"worst loss, in points behind {WBF} or the {BEST_SOURCE}, of those that never lose to {WBF} beyond the "
        f"interval, on the {len(sets)} sets or on any of the {len(singles)} pairs inside them. The grid itself "
        f"came from wider trials on the same sets. {SELECTION_DATA}"
    )
    columns = ["constants", f"losses to {WBF}", "worst loss", f"worst against {WBF}"]
    tables = [{"about": about, "columns": columns, "rows": rounded(rows)}, generated_table()]
    write_tables(args.out, "Choosing the default late rule", False, tables, input_hashes(args.data))


def generated_table() -> dict:
    methods = {name: at_defaults(name) for name in (DEFAULT_RULE, "consensus", "nms")}
    rows = []
    for standing in rank(generated_sets(GENERATED_SETS), methods).standings:
        counts = [
            standing.sets_with(verdict, baseline) for baseline in (WBF, BEST_SOURCE) for verdict in ("win", "loss")
        ]
        rows.append([standing.name, *(len(names) for names in counts), max(0.0, standing.worst_loss([WBF]).points)])
    about = (
        f"A check on generated data, which had no part in the choice and says nothing about real sensors: "
        f"{GENERATED_SETS} sets of simulated detectors of random skill, box error and confidence. A set counts if "
        "AP50 or AP differs beyond the interval."
    )
    verdicts = [f"{verdict} {baseline}" for baseline in (WBF, BEST_SOURCE) for verdict in ("wins over", "losses to")]
    return {"about": about, "columns": ["rule", *verdicts, f"worst against {WBF}"], "rows": rounded(rows)}


def describe(options: dict) -> str:
    return ", ".join(f"{key} {value}" for key, value in options.items())


def rounded(rows: list[list]) -> list[list]:
    return [[round(cell, 2) if isinstance(cell, float) else cell for cell in row] for row in rows]


if __name__ == "__main__":
    main()
