import json
from dataclasses import replace

import numpy as np
import pytest
from tables import BOX, assert_same_rows, table, write_labels

from fusion_heads.cli.main import main
from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, Detections, fuse, write_detections
from fusion_heads.late.calibration.score_maps import ScoreMap
from fusion_heads.structures.names import Names

SOURCE = {"name": "a", "margins": False, "slope": 1.0, "offset": 1.0986122886681098}
FIRST_VERSION = {"format": "fusion-heads-calibration", "version": 1, "sources": [SOURCE], "rules": {"pool": {}}}
TWO_MAPS = [ScoreMap("a", False), ScoreMap("b", False)]


def test_a_calibration_of_version_1_maps_the_own_class_alone_and_keeps_variances(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(FIRST_VERSION))
    source = table((BOX, 0.5, 0, 2), posteriors=[[0.3, 0.2, 0.5]], variances=[[1, 2, 3, 4]])
    fused = fuse([source], calibration=Calibration.load(tmp_path / "c.json"))
    np.testing.assert_allclose(fused.posteriors, [[0.15, 0.1, 0.75]])
    assert fused.variances.tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    "damage",
    [
        {"rules": {}},
        {"best_rule": "nms"},
        {"rules": ["pool"]},
        {"rules": {"pool": None}},
        {"sources": None},
        {"sources": [SOURCE | {"slope": "steep"}]},
        {"sources": [SOURCE | {"slope": float("nan")}]},
        {"sources": [SOURCE | {"slop": 2}]},
        {"sources": [SOURCE | {"classes": {"1": [1]}}]},
        {"alone": {"1": 3}},
        {"box_errors": [{"shared": [1, 1, 1, -1]}]},
    ],
    ids=str,
)
def test_a_damaged_calibration_is_refused_in_one_line(damage, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(FIRST_VERSION | damage))
    with pytest.raises(InputError, match=r"^\S+c\.json: a damaged calibration: [^\n]+ again\.$"):
        Calibration.load(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("mocae", {}),
        ("mocae", {"curves": [[[0, 1], [0, 1]]]}),
        ("stack", {"shared": [1, 2], "classes": {}}),
        ("stack", {"shared": "x", "classes": 3}),
    ],
)
def test_a_damaged_state_is_refused(name, state):
    sources = [table((BOX, 0.5), variances=[[1] * 4])] * 2
    with pytest.raises(InputError, match="state does not fit"):
        Calibration(TWO_MAPS, {name: {}}, {name: state}).fuse(sources)


def test_sorting_the_files_keys_keeps_the_best_rule(tmp_path):
    path = tmp_path / "c.json"
    Calibration(TWO_MAPS, {"wbf": {}, "nms": {}}).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert Calibration.load(path).best_rule == "wbf"


def test_a_fitted_rule_without_its_state_names_the_command_to_run():
    with pytest.raises(InputError, match="must be fitted first"):
        fuse([table((BOX, 0.5))], "stack")


def test_the_number_of_sources_must_be_that_of_the_fit():
    with pytest.raises(InputError, match="for 2 sources"):
        Calibration(TWO_MAPS, {"nms": {}}).fuse([table((BOX, 0.5))])


def test_classes_are_found_by_name():
    score_map = ScoreMap("a", False, classes={1: (1, np.log(3))})
    calibration = Calibration([score_map], {"pool": {}}, classes={1: "Person", 2: "car"})
    names = Names({0: "f"}, {1: "car", 2: "person", 3: "dog"})
    source = table((BOX, 0.5, 0, 1), (BOX, 0.5, 0, 2), (BOX, 0.5, 0, 3), names=names)
    assert_same_rows(calibration.fuse([source]), [(0, 1, 0.5, BOX), (0, 2, 0.75, BOX), (0, 3, 0.5, BOX)])
    with pytest.raises(InputError, match="is for the classes Person, car"):
        calibration.fuse([replace(source, names=Names({0: "f"}, {1: "ship"}))])


def test_a_class_that_is_left_to_one_source_is_fused_where_that_source_was_absent():
    first, second = table((BOX, 0.6, 0), seen=np.array([0])), table((BOX, 0.9, 0), (BOX, 0.8, 1))
    fused = Calibration(TWO_MAPS, {"nms": {}}, alone={1: 0}).fuse([first, second])
    assert_same_rows(fused, [(0, 1, 0.6, BOX), (1, 1, 0.8, BOX)])


def test_calibrate_replaces_a_calibration_and_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels, [source] = simulate(40, [SimulatedDetector()], seed=0)
    objects = Detections(labels.frame, labels.boxes, np.ones(len(labels.boxes)), labels.labels)
    write_labels(tmp_path / "labels.json", objects, images=40)
    for name in ("val.json", "test.json"):
        write_detections(name, source)
    command, before = (
        ["calibrate", "labels.json", "val.json", "--rule", "nms", "--out"],
        (tmp_path / "test.json").read_text(),
    )
    assert [main([*command, out]) for out in ("c.json", "c.json", "test.json")] == [0, 0, 1]
    assert "would be lost" in capsys.readouterr().err
    assert (tmp_path / "test.json").read_text() == before
