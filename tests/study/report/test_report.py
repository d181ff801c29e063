import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.recipes import Recipe
from fusion_heads.study.records import write_tables
from fusion_heads.study.records.captions import Captions, write_link
from fusion_heads.study.records.schema import Failure, Record, failure_path, record_path, write_record
from fusion_heads.study.report import check_report, write_report
from fusion_heads.study.report.gains import gain

ODD = "_a|b <i>$x$ 'q' \"r\""
FRAMES = np.random.default_rng(0).normal(0, 3, 200)  # what the choice of frames does to every row alike


def record(row, seed, score, own_noise=0.0, metric="voc", **changes):
    key = "all" if metric == "miss-rate" else "AP50"
    resampled = score + FRAMES + own_noise * np.random.default_rng(list(row.encode())).normal(size=200)
    scores = {"data": "d", "metric": metric, "values": {key: score, f"AP50/{ODD}": score - 1}}
    scores |= {"resamples": {"units": 20, "scores": " ".join(map(str, resampled))}}
    scores |= {"detections": Recipe.of({"weights": seed}), "scoring": Recipe.of({})}
    content = {
        "study": "s",
        "row": row,
        "seed": seed,
        "method": "c.py",
        "definition": {},
        "weights": {row: "w"},
        "cost": {"device": "CPU", "precision": "fp32", "versions": {"torch": "2"}, "parameters": 1e6, "seconds": 60},
        "scores": {"val": scores},
        "streams": [[row]] if row in ("rgb", "depth") else [["rgb", "depth"]],
        "training": Recipe.of({"randomness": {"seed": seed}}),
    }
    return Record(**content | changes)


def seeds(row, scores, **options):
    return {seed: record(row, seed, score, **options) for seed, score in enumerate(scores)}


@pytest.fixture
def report(tmp_path):
    def write(*records, **captions):
        for one in records:
            write_record(record_path(tmp_path / one.study, one.row, one.seed), one)
        name = records[0].study
        write_link(tmp_path / name, tmp_path / "gone.yaml", None, Captions(name=name, title=ODD, **captions))
        return write_report(tmp_path, tmp_path / "RESULTS.md")

    return write


def test_with_no_noise_from_frames_the_interval_is_students():
    first, second = [61.0, 66.0, 62.0], [55.0, 56.0, 58.0]
    found = gain(seeds("early", first), seeds("rgb", second), "val")
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert (found.value - found.margin, found.value + found.margin) == pytest.approx(expected)


def test_intervals_cover_the_true_gain_about_95_times_in_100():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        first = seeds("early", 54 + rng.normal(0, 1.5) + rng.normal(0, 2, 3), own_noise=1.5)
        found = gain(first, seeds("rgb", 50 + rng.normal(0, 2, 3)), "val")
        covered.append(abs(found.value - 4) <= found.margin)
    assert 0.91 < np.mean(covered) < 0.99


def test_a_lower_miss_rate_is_a_gain():
    rows = (seeds(row, [score], metric="miss-rate") for row, score in (("early", 10), ("rgb", 14)))
    assert str(gain(*rows, "val")) == "+4.0 (+4.0 to +4.0)† win"


def test_one_seed_borrows_the_spread_of_other_rows_or_is_marked(report):
    lucky = record("lucky", 0, 54)
    assert "| +4.0 (+4.0 to +4.0)† win |" in report(record("rgb", 0, 50), record("depth", 0, 40), lucky)
    text = report(*seeds("rgb", [50, 50, 50]).values(), *seeds("early", [77, 80, 83]).values())
    assert "| 54.0 | +4.0 (-8.9 to +16.9) tie |" in text
    assert "| 80.0 ± 3.0 | +30.0 (+22.5 to +37.5) win |" in text
    assert "| 40.0 | -10.0 (-22.9 to +2.9) tie |" in text
    assert "**Use early.** It scored best on validation, of the rows with 3 seeds" in report(record("lucky", 0, 82))


def test_a_study_with_one_seed_borrows_variance_from_the_study_named_for_that_alone(report):
    masks = [record("rgb", 0, 50, study="masks"), record("lucky", 0, 54, study="masks")]
    alone = "| 54.0 | +4.0 (+4.0 to +4.0)† win |"
    assert alone in report(*masks, seed_variance_from="s")
    scores = {"rgb": [50, 50, 50], "early": [77, 80, 83]}
    assert alone in report(*(one for row in scores.items() for one in seeds(*row, metric="miss-rate").values()))
    text = report(*(one for row in scores.items() for one in seeds(*row).values()))
    assert "| 54.0 | +4.0 (-8.9 to +16.9) tie |" in text
    assert alone in report(*masks, heat_map="s")


def test_a_named_baseline_holds_whichever_row_is_ahead(report):
    rows = [record("rgb", 0, 50), record("depth", 0, 50.001), record("early", 0, 60)]
    assert "| rgb | c.py | 50.0 | baseline |" in report(*rows, baseline=["rgb"])
    assert "| early | c.py | 60.0 | baseline |" in report(*rows, baseline=["rgb", "early"])


def test_by_default_the_baseline_is_the_best_single_sensor_on_validation_and_no_control(report):
    rows = [record("rgb", 0, 50), record("depth", 0, 40), record("twin", 0, 90, streams=[["rgb"]])]
    for one, score in zip(rows, (30, 60, 90), strict=True):
        one.scores["test"] = record(one.row, 0, score).scores["val"]
    text = report(*rows, rows={"twin": {"control": True}})
    assert "| 50.0 | 30.0 | baseline |" in text
    assert "On test, these beat rgb: depth." in text
    assert "| 51.0 ± 1.4 | not scored |" in report(record("rgb", 1, 52))


def test_a_record_from_before_intervals_keeps_its_scores(report):
    old = record("early", 0, 60)
    old.scores["val"].resamples = None
    assert "| 60.0 | +10.0, no interval |" in report(record("rgb", 0, 50), old)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1, "training": Recipe.of({"lr": 1})}, "another recipe"),
        ({"scores": {"val": record("rgb", 0, 50).scores["val"].model_copy(update={"data": "other"})}}, "other data"),
        ({"weights": {"rgb": "other"}}, "other checkpoints"),
    ],
)
def test_old_and_new_records_are_not_mixed(report, change, cause):
    late = record("late", 0, 60, weights={"rgb": "w"}, training=None)
    report(record("rgb", 0, 50), late)
    with pytest.raises(InputError, match=cause):
        report(record("rgb", 0, 50).model_copy(update=change))


def charted():
    extras = {"latency": {"ms": 5, "device": "CPU", "precision": "fp32"}}
    extras["sweep"] = {"values": {"maps shift 0%": 70, "maps shift 5%": 60}, "scoring": Recipe.of({})}
    records = [one for row in ("rgb", ODD) for one in seeds(row, [50, 52], **extras).values()]
    for one in records:
        one.scores["val"].curve = " ".join(["50"] * 41)
    return records


def test_names_stay_text_in_the_tables_and_charts(report, tmp_path):
    text = report(*charted(), heat_map="s")
    assert ODD not in text
    assert r"""| \_a\|b \<i\>\$x\$ 'q' "r" | c.py |""" in text
    charts = sorted(tmp_path.glob("s/*.svg"))
    assert [path.stem for path in charts] == ["heat-map", "latency", "miss-rate", "shift"]
    for path in charts:
        assert f"](s/{path.name})" in text
        assert ODD in ET.parse(path).getroot().itertext()
    assert "±1.4" in ET.parse(charts[0]).getroot().itertext()


def test_a_gain_that_the_control_shares_is_taken_out_of_the_second_heat_map(report, tmp_path):
    table = {"rgb": [50, 20, 30], "a": [56, 30, 30], "b": [50, 31, 34], "c": [52, 30, 29], "blind": [50, 30, 30]}
    records = [record(row, 0, np.mean(scores)) for row, scores in table.items()]
    for one in records:
        values = one.scores["val"].values
        del values[f"AP50/{ODD}"]
        values |= dict(zip(("AP50/a", "AP50/b", "AP50/c"), map(float, table[one.row]), strict=True))
    text = report(*records, heat_map=True, rows={row: {"control": row == "blind"} for row in sorted(table, key=len)})
    assert "by +1.0 on average. It is above that mean in 2 of 3 classes, and above all of those rows in 2." in text

    def row_a(name):
        texts = ET.parse(tmp_path / "s" / name).getroot().itertext()
        return [text for text in texts if re.fullmatch(r"[+-]\d+", text)][:3]

    assert row_a("heat-map.svg") == ["+6", "+10", "+0"]
    assert row_a("heat-map-control.svg") == ["+6", "+0", "+0"]


@pytest.mark.parametrize("edit", ["report", "unshown figure", "chart"])
def test_check_fails_after_any_edit(report, tmp_path, edit):
    text, out = report(*charted(), heat_map="s"), tmp_path / "RESULTS.md"
    check_report(tmp_path, out)
    if edit == "report":
        out.write_text(text.replace("51.0", "52.0"))
    elif edit == "chart":
        (tmp_path / "s/shift.svg").write_bytes((tmp_path / "s/latency.svg").read_bytes())
    else:
        path = tmp_path / "s/rgb.seed1.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"definition": {"start": "x"}}))
    with pytest.raises(InputError, match="does not match"):
        check_report(tmp_path, out)


def test_the_overview_takes_its_figures_from_the_records(report, tmp_path):
    overview = tmp_path / "overview.md"
    overview.write_text("Use {{s early val}}, {{s early gain rgb}}, {{s rgb parameters}}.\n{{tables}}\nLast.")
    text = report(record("rgb", 0, 50), record("early", 0, 60))
    assert text.index("Use 60.0, +10.0 (+10.0 to +10.0)† win, 1.0.") < text.index("| rgb |") < text.index("Last.")
    overview.write_text("{{s middle val}}")
    with pytest.raises(InputError, match=r"the records have no \{\{s middle val"):
        write_report(tmp_path, tmp_path / "R.md")


def test_a_study_of_failures_alone_is_shown(tmp_path):
    write_record(
        failure_path(record_path(tmp_path / "s", "rgb", 0)),
        Failure(study="s", row="rgb", seed=0, failed="No <memory>."),
    )
    assert r"**Failed: rgb, seed 0.** No \<memory\>." in write_report(tmp_path, tmp_path / "R.md")


def test_in_a_checkout_a_users_report_is_kept_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, score in (("benchmark/records", 11), ("results/records", 22), ("elsewhere", 33)):
        write_record(record_path(Path(folder, "s"), "rgb", 0), record("rgb", 0, score))
    Path("benchmark/records/.published").touch()
    assert main(["report"]) == main(["report", "--check"]) == 0
    ours = Path("RESULTS.md").read_text()
    assert ("| 11.0 |" in ours, "| 22.0 |" in Path("results/RESULTS.md").read_text()) == (True, True)
    assert main(["report", "--records", "elsewhere"]) == 0
    assert Path("RESULTS.md").read_text() == ours


@pytest.mark.parametrize("name", ["RESULTS.md", "s/rgb.seed0.json", "s/latency.svg"])
def test_a_file_that_report_did_not_write_is_never_replaced(report, tmp_path, name):
    report(*charted())
    if not name.endswith(".json"):
        (tmp_path / name).write_text("My own work")
    before = (tmp_path / name).read_text()
    with pytest.raises(InputError, match="would be lost"):
        write_report(tmp_path, tmp_path / ("RESULTS.md" if name.endswith(".svg") else name))
    assert (tmp_path / name).read_text() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: '{"format": "fusion-heads-record", "version": 1}', "a damaged record"),
        (lambda text: '{"format": "fusion-heads-record", "version": 2}', "missing key 'study'"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "Upgrade fusion-heads"),
        (lambda text: text.replace('"seed": 0', '"seed": 0, "sede": 1'), "unknown key 'sede'"),
        (lambda text: text.replace('"seed": 0', '"seed": 0, "seed": 1'), "given twice"),
        (lambda text: text.replace('"val"', '"dev"'), "expected a val score"),
    ],
)
def test_a_damaged_record_is_named(report, tmp_path, change, message):
    report(record("rgb", 0, 50))
    path = tmp_path / "s/rgb.seed0.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=rf"rgb\.seed0\.json: .*{message}"):
        write_report(tmp_path, tmp_path / "RESULTS.md")


def test_a_table_shows_whole_numbers_decimals_and_text(tmp_path):
    write_tables(
        tmp_path / "t.json", "T", True, [{"about": "", "columns": ["a", "b", "c"], "rows": [[7, 1.0, "x|y"]]}], {}
    )
    assert r"| 7 | 1.00 | x\|y |" in write_report(tmp_path, tmp_path / "R.md")


def scored_on(frames, *rows):
    records = [record(row, 0, score, own_noise=2) for row, score in rows]
    for one in records:
        one.scores["val"].images = frames
    return records


def test_the_advice_comes_first_and_names_a_winner_and_its_ties(report):
    text = report(*scored_on(60, ("rgb", 50), ("early", 69.9), ("middle", 70)))
    assert text.index("**Use middle.**") < text.index("Measured.")
    assert "these tie with middle: early. middle and early are too close" in text


def test_with_no_winner_the_advice_is_the_baseline_and_how_many_more_frames_would_settle_it(report):
    records = scored_on(60, ("rgb", 50), ("early", 53))
    margin = gain({0: records[1]}, {0: records[0]}, "val").margin
    text = report(*records)
    assert "Nothing is shown to beat rgb" in text
    more = int(re.search(r"about (\d+) more labelled frames", text)[1])
    assert margin * (60 / (60 + more)) ** 0.5 <= 3 < margin * (60 / (60 + more / 2)) ** 0.5
