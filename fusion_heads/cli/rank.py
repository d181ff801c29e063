"""`rank`: score every late rule on every set of detections that is at hand."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.labels import add_trust
from fusion_heads.cli.arguments.rules import add_plugins
from fusion_heads.cli.arguments.sources import add_classes, lists_by_source
from fusion_heads.data import data_folder
from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.late.panel.ranking import Method, at_defaults, calibrated, rank
from fusion_heads.late.panel.sets import PanelSet, generated_sets, real_sets
from fusion_heads.late.panel.tables import as_data, as_text, set_table, summary_table
from fusion_heads.late.plugins import load_installed_plugins, load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, RULES, box_rules, find_rule
from fusion_heads.metrics import Metric, read_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", type=Path, nargs="*", help="rank on these detections of your own, with --labels")
    parser.add_argument("--labels", type=Path, help="the labels of those sources")
    parser.add_argument("--metric", default="coco", help="for those sources; default: %(default)s")
    add_classes(parser)
    add_trust(parser)
    add_plugins(parser)
    parser.add_argument("--data", type=Path, help="where download put the sets; default: $FUSION_HEADS_DATA, or data")
    parser.add_argument("--rule", action="append", default=[], help="rank only these rules; may be repeated")
    parser.add_argument("--set", action="append", default=[], help="use only the sets whose names start like this")
    parser.add_argument("--calibrate", action="store_true", help="add the rules calibrated, by cross-validation; slow")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: Namespace) -> None:
    load_plugins(args.plugin)
    load_installed_plugins()
    methods = _methods(args.rule or box_rules(), args.calibrate)
    if args.data and not args.data.is_dir():
        raise InputError(f"{args.data}: no such folder. Fill one with fusion-heads download all --out DIR.")
    notes = []
    if fitted := [name for name in methods if name in RULES and RULES[name].has_state]:
        notes.append(f"Fitted on labels, and scored by cross-validation: {', '.join(fitted)}.")
    missing: list[str] = []
    if args.sources or args.labels:
        sets = [_own_set(args)]
    else:
        data = args.data or data_folder()
        sets, missing = real_sets(data)
        notes += _notes(data, missing, not sets)
    is_generated = not sets
    ranking = rank(_chosen(sets or generated_sets(), args.set), methods, _show_progress)

    if args.json:
        print(json.dumps({"generated": is_generated, "missing": missing, "notes": notes} | as_data(ranking)))
    else:
        for table in (*(set_table(ranking, one) for one in ranking.sets), summary_table(ranking)):
            print(as_text(table), end="\n\n")
        print("\n".join(notes))
    if refused := [f"{standing.name} {standing.error}" for standing in ranking.standings if standing.error]:
        raise InputError("Not ranked: " + "\n  ".join(refused))


def _methods(rules: list[str], calibrate: bool) -> dict[str, Method]:
    if masked := [name for name in rules if find_rule(name).masks]:
        raise InputError(f"The rule {masked[0]} needs masks, and no set of the panel has any.")
    methods = {name: at_defaults(name) for name in rules}
    if calibrate:
        methods |= {f"{name}, calibrated": calibrated(name) for name in rules}
        methods["calibrate's choice"] = calibrated(None)
    return methods


def _chosen(sets: list[PanelSet], starts: list[str]) -> list[PanelSet]:
    for start in starts:
        if not any(one.name.startswith(start) for one in sets):
            raise InputError(f"--set {start}: not at hand. Use one of {', '.join(one.name for one in sets)}.")
    return [one for one in sets if not starts or one.name.startswith(tuple(starts))]


def _own_set(args: Namespace) -> PanelSet:
    if not args.labels or args.data or len(set(args.sources)) < max(2, len(args.sources)):
        raise InputError(
            "To rank on your own detections, give two or more different sources and --labels, but no --data."
        )
    labels = read_labels(args.labels)
    classes = lists_by_source("--classes", args.classes, args.sources)
    sources = {
        str(path): read_detections(path, labels, True, args.trust, classes=classes.get(path)) for path in args.sources
    }
    return PanelSet("own", " with ".join(sources), Metric(args.metric), labels, [sources])


def _notes(data: Path, missing: list[str], is_generated: bool) -> list[str]:
    if is_generated:
        return [
            f"No real set is in {data}, so these detections are generated and say nothing about real sensors.",
            "To get the real sets: fusion-heads download all",
        ]
    notes = [f"The default rule, {DEFAULT_RULE}, was chosen on these sets, so its scores are a little optimistic."]
    return notes + [f"Not in {data}: {name}. To get it: fusion-heads download {name}" for name in missing]


def _show_progress(name: str) -> None:
    if sys.stderr.isatty():
        print(f"Scoring {name}", file=sys.stderr)
