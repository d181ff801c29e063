"""`fuse`, `calibrate`, `eval` and `check-rule`: the commands that need no torch."""

import itertools
import json
import re
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.data.labels import Labels, read_labels
from fusion_heads.data.results import is_lines, read_detections, write_detections
from fusion_heads.data.results.kaist_lines import image_ids
from fusion_heads.data.results.numbering import check_frames_agree, check_same_numbering
from fusion_heads.data.rows import read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.late import Calibration, check_rule, fuse
from fusion_heads.late.fitting import calibrate
from fusion_heads.late.plugins import load_installed_plugins, load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.metrics import Metric, compare


def run_fuse(args: Namespace) -> None:
    _check_output(args.out, [*args.sources, args.labels, args.calibration, args.masks])
    is_lines(args.out)
    load_plugins(args.plugin)
    calibration = Calibration.load(args.calibration) if args.calibration else None
    rule = find_rule(args.rule or (calibration.best_rule if calibration else DEFAULT_RULE))
    options = rule.options((calibration.rules.get(rule.name, {}) if calibration else {}) | _options(args))
    probabilities = [rule.probabilities] * len(args.sources)
    if calibration:
        _check_sources(args.calibration, calibration, args.sources)
        probabilities = [not source.margins for source in calibration.sources]
    truth = read_labels(args.labels) if args.labels else None
    sources = _read_sources(args, truth, probabilities)

    if args.masks and not rule.masks:
        raise InputError(f"The rule {rule.name} takes no masks. Use --rule context, or leave out --masks.")
    keywords = options | rule.keywords(_masks(args))
    fused = fuse(calibration.apply(sources) if calibration else sources, rule.name, **keywords)
    write_detections(args.out, fused)
    why = "" if args.rule else ", the rule that did best on validation"
    print(f"{args.out}: {len(fused)} detections, fused by {_described(rule.name, options)}{why}.")


def run_calibrate(args: Namespace) -> None:
    _check_output(args.out, [*args.sources, args.labels, args.masks])
    load_plugins(args.plugin)
    load_installed_plugins()
    fixed = _options(args)
    if fixed and not args.rule:
        raise InputError("Options belong to a rule. Name it with --rule.")
    if len(set(args.sources)) < len(args.sources):
        raise InputError("A source is given twice. Give each detector's file once.")
    truth = read_labels(args.labels)
    sources = dict(zip(map(str, args.sources), _read_sources(args, truth, [False] * len(args.sources)), strict=True))
    metric = Metric(args.metric, args.setting, args.cap)
    fit = calibrate(truth, sources, metric, [args.rule] if args.rule else None, fixed, _masks(args))
    fit.calibration.save(args.out)

    print("Calibration error (%), before -> after:")
    for name, (before, after) in fit.errors.items():
        print(f"  {before:5.2f} -> {after:5.2f}  {name}")
    print(f"{'Miss rate' if metric.lower_is_better else 'AP50'} with the fitted constants, best first:")
    for name, score in fit.scores.items():
        print(f"  {score:6.2f}  {_described(name, fit.calibration.rules[name])}")
    print(f"These figures are on the data that was fitted, so they are optimistic. Wrote {args.out}.")


def run_eval(args: Namespace) -> None:
    if args.plot and args.metric != "miss-rate":
        raise InputError("--plot draws the miss-rate curve. Use it with --metric miss-rate.")
    metric, truth = Metric(args.metric, args.setting, args.cap), read_labels(args.labels)
    results = {str(path): _read(path, truth, False) for path in (args.detections, args.against) if path}
    table = results[str(args.detections)]
    scores = metric.score(truth, table)
    if table.seen is not None and len(table.seen) < len(truth.images):
        note = f"its detector saw {len(table.seen)} of the {len(truth.images)} frames, and the rest count as missed"
        print(f"warning: {args.detections}: {note}. Is it for another split?", file=sys.stderr)
    gap = compare(metric, truth, table, results[str(args.against)], args.block) if args.against else None
    if args.plot:
        from fusion_heads.metrics.plot import plot_miss_rate  # Matplotlib is slow to import

        plot_miss_rate(args.plot, truth, results, args.setting)

    if args.json:
        print(json.dumps(scores | ({"difference": asdict(gap)} if gap else {})))
        return
    print(f"Log-average miss rate (%), {args.setting} setting" if metric.lower_is_better else f"{args.metric} AP (%)")
    for key, value in scores.items():
        print(f"  {value:6.2f}  {key}")
    if gap:
        verdict = "a tie" if gap.tie else "better" if (gap.value < 0) == metric.lower_is_better else "worse"
        print(
            f"Against {args.against}: {gap.value:+.2f}, 95% interval {gap.low:+.2f} to {gap.high:+.2f} "
            f"over {gap.units} resampled units: {verdict}."
        )


def run_check_rule(args: Namespace) -> None:
    load_plugins(args.plugin)
    outcomes = check_rule(args.rule, **_options(args))
    for promise, fault in outcomes.items():
        print(f"FAILED  {promise}: {fault}" if fault else f"ok      {promise}")
    if any(outcomes.values()):
        raise InputError(f"Rule {args.rule!r} breaks its contract.")


def _read(path: Path, truth: Labels | None, probabilities: bool) -> Detections:
    table = read_detections(path, truth, probabilities)
    if truth is not None:
        check_frames_agree(path, table, truth.path, truth.images[truth.frame], truth.boxes)
    return table


def _read_sources(args: Namespace, truth: Labels | None, probabilities: list[bool]) -> list[Detections]:
    sources = [_read(path, truth, needed) for path, needed in zip(args.sources, probabilities, strict=True)]
    for first, second in itertools.combinations(zip(args.sources, sources, strict=True), 2):
        check_same_numbering(*first, *second)
    for path, frames in args.seen:
        if path not in args.sources:
            raise InputError(f"--seen {path}: not one of the sources. Give its path as it is given there.")
        index = args.sources.index(path)
        sources[index] = _with_seen(path, sources[index], frames)
    return sources


def _with_seen(path: Path, table: Detections, frames: Path) -> Detections:
    """The list counts as its source does: frames from 1 for KAIST lines, image ids for JSON."""
    if table.image.dtype.kind == "U" or not (len(table) or is_lines(path)):
        seen = np.array([line.strip() for line in read_text(frames).splitlines() if line.strip()], dtype=str)
    else:
        values, lines = read_rows(frames, ("frame",))
        seen = image_ids(frames, values[:, 0] + (0 if is_lines(path) else 1), lines)
    if not (listed := np.isin(table.image, seen)).all():
        raise InputError(
            f"{frames}: lacks the image of detection {listed.argmin() + 1} in {path}. List every one seen."
        )
    return replace(table, seen=seen)


def _masks(args: Namespace) -> Any:
    if not args.masks:
        if args.misalign:
            raise InputError("--misalign needs --masks.")
        return None
    from fusion_heads.maps.misalignment import Misalignment  # OpenCV is slow to import
    from fusion_heads.maps.views import read_masks

    return read_masks(args.masks, Misalignment() if args.misalign else None)


def _options(args: Namespace) -> dict[str, Any]:
    options = {key: value for key in ("prior", "iou", "boxes", "weights") if (value := vars(args).get(key)) is not None}
    for setting in args.option:
        key, _, text = setting.partition("=")
        try:
            options[key] = json.loads(text)
        except json.JSONDecodeError:
            options[key] = text
    return options


def _described(rule: str, options: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in options.items() if value is not None)
    return f"{rule} ({settings})" if settings else rule


def _check_output(out: Path, inputs: list[Path | None]) -> None:
    if out.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")


def _check_sources(path: Path, calibration: Calibration, sources: list[Path]) -> None:
    """Refuse sources whose names show that they are in another order than when the calibration was fitted."""
    fitted = [source.name for source in calibration.sources]
    words = [set(re.split(r"[\W_]+", name.casefold())) for name in [*fitted, *map(str, sources)]]
    if len(sources) == len(fitted):
        shared = np.array([[len(given & old) for old in words[: len(fitted)]] for given in words[len(fitted) :]])
        likeliest = shared.argmax(axis=1)
        if len(set(likeliest)) < len(fitted) or shared.max(axis=1).sum() == shared.trace():
            return
    raise InputError(f"{path}: was fitted on {', '.join(fitted)}. Give the same detectors' files, in that order.")
