import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tables import BOX, assert_same_rows, rows_of, table, write_labels

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late import fuse, read_detections, write_detections
from fusion_heads.late.registry import DEFAULT_RULE
from fusion_heads.structures.detections import Detections


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, predictions = simulate(80, [SimulatedDetector()] * 2, seed=0)
    objects = Detections(truth.frame, truth.boxes, truth.labels, truth.labels)
    write_labels(Path("labels.json"), objects, 82, classes=["person"])
    write_detections("rgb.txt", predictions[0])
    write_detections("thermal.json", predictions[1])
    return [read_detections("rgb.txt"), predictions[1]]


def run(command):
    return main(command.split())


def test_fuse_mixes_formats_and_names_its_default(sources, capsys):
    assert run("fuse rgb.txt thermal.json --out out.json") == 0
    assert DEFAULT_RULE in capsys.readouterr().out
    assert_same_rows(read_detections("out.json"), rows_of(fuse(sources)))
    assert run("fuse rgb.txt thermal.json --rule bayes --prior 0.2 --weights 1 2 --option iou=0.4 --out out.txt") == 0
    assert_same_rows(
        read_detections("out.txt"), rows_of(fuse(sources, "bayes", prior=0.2, weights=[1, 2], iou=0.4)), 1e-3
    )


def test_eval_prints_one_object_compares_and_plots(sources, capsys):
    assert run("eval labels.json rgb.txt --metric miss-rate --json --against thermal.json --plot curve.png") == 0
    printed = json.loads(capsys.readouterr().out)
    assert 0 < printed["all"] < 100
    assert printed["difference"]["low"] < printed["difference"]["high"]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "command",
    [
        *(f"fuse rgb.txt thermal.json --out out.{suffix}" for suffix in ("txt", "json")),
        *(f"eval labels.json rgb.txt --metric miss-rate --plot out.{suffix}" for suffix in ("png", "svg", "pdf")),
    ],
)
def test_a_command_replaces_its_own_output(sources, command):
    assert [run(command), run(command)] == [0, 0]


def test_task2_replaces_only_its_own_files(sources, capsys):
    labels = {"images": [{"id": "P1"}], "categories": [{"id": 1, "name": "ship"}], "annotations": []}
    Path("scenes.json").write_text(json.dumps(labels))
    write_detections("ships.json", table((BOX, 0.5, "P1")))
    command = "task2 scenes.json ships.json --out ."
    assert [run(command), run(command)] == [0, 0]
    Path("Task2_ship.txt").write_text("notes")
    assert run(command) == 1
    assert Path("Task2_ship.txt").read_text() == "notes"


def test_eval_says_when_the_cap_cuts_detections(sources, capsys):
    assert run("eval labels.json rgb.txt --metric coco --cap 2") == 0
    assert "Raise --cap" in capsys.readouterr().err
    assert run("eval labels.json rgb.txt --metric coco") == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("row", "warning"), [((BOX, 0.9, 0, 2), "category with no object"), (([50, 50, 60, 60], 0.9), "fits a label")]
)
def test_eval_warns_of_a_file_too_small_to_refuse(sources, capsys, row, warning):
    write_labels(Path("one.json"), table((BOX, 1)))
    write_detections("a.json", table(row))
    assert run("eval one.json a.json --metric coco") == 0
    assert warning in capsys.readouterr().err


def test_eval_warns_that_the_other_file_saw_only_some_frames(sources, capsys):
    save_detections("half.json", replace(sources[1][sources[1].image < 40], seen=np.arange(40)))
    assert run("eval labels.json rgb.txt --metric voc --against half.json") == 0
    assert "half.json: Its detector saw 40 of the 82 frames" in capsys.readouterr().err


def test_calibrate_makes_margins_usable_and_notices_swapped_sources(sources, capsys):
    write_detections("rgb.txt", replace(sources[0], scores=50 * sources[0].scores - 30))
    assert run("fuse rgb.txt thermal.json --rule bayes --out out.txt") == 1
    assert "rgb.txt:1: the score is outside 0 to 1" in capsys.readouterr().err
    assert not Path("out.txt").exists()
    assert run("calibrate labels.json rgb.txt thermal.json --out c.json") == 0
    assert "Calibration error" in capsys.readouterr().out
    assert run("fuse rgb.txt thermal.json --rule bayes --calibration c.json --out out.txt") == 0
    assert len(read_detections("out.txt", probabilities=True))
    assert run("fuse thermal.json rgb.txt --calibration c.json --out out.txt") == 1
    assert "in that order" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["eval labels.json thermal.json --metric voc", "fuse rgb.txt thermal.json --out o.txt"]
)
@pytest.mark.parametrize("kind", [int, str])
def test_frames_counted_from_one_in_json_are_caught(sources, capsys, command, kind):
    write_detections("thermal.json", replace(sources[1], image=(sources[1].image + 1).astype(kind)))
    assert run(command) == 1
    assert "off by one" in capsys.readouterr().err
    assert run(f"{command} --trust") == 0


@pytest.mark.parametrize(("column", "message"), [("labels", "share no category"), ("image", "Use the same ids")])
def test_sources_that_could_never_meet_are_refused(sources, capsys, column, message):
    other = {"labels": sources[1].labels - 1, "image": [f"frame_{image}" for image in sources[1].image]}
    write_detections("thermal.json", replace(sources[1], **{column: other[column]}))
    assert run("fuse rgb.txt thermal.json --out o.json") == 1
    assert message in capsys.readouterr().err


def test_a_list_of_frames_makes_a_source_absent_elsewhere(sources):
    write_detections("a.txt", table((BOX, 0.8, 0), (BOX, 0.8, 1)))
    Path("b.txt").write_text("")
    Path("seen.txt").write_text("2\n")
    assert run("fuse a.txt b.txt --rule wbf --seen b.txt seen.txt --out out.txt") == 0
    assert read_detections("out.txt").scores.tolist() == [0.8, 0.4]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fuse rgb.txt thermal.json --out rgb.txt", "also an input"),
        ("fuse rgb.txt --seen rgb.txt seen.txt --out seen.txt", "also an input"),
        ("fuse rgb.txt --out labels.json", "was not written by this command"),
        ("fuse rgb.txt --out seen.txt", "was not written by this command"),
        ("eval labels.json rgb.txt --metric miss-rate --plot photo.png", "was not written by this command"),
        ("fuse rgb.txt missing.txt --out o.txt", "missing.txt: No such file"),
        ("fuse rgb.txt labels.json --out o.txt", "expected COCO results"),
        ("fuse rgb.txt thermal.json --out o.pkl", "name the file"),
        ("fuse rgb.txt thermal.json --plugin nowhere.py --out o.txt", "Cannot load the plug-in"),
        ("eval thermal.json labels.json --metric voc", "labels come first"),
        ("eval labels.json rgb.txt --metric map", "Unknown metric"),
    ],
)
def test_mistakes_give_a_message_and_change_no_file(sources, capsys, command, message):
    Path("seen.txt").write_text("1\n")
    Path("photo.png").write_bytes(b"\x89PNG")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(command) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_fusion_and_metrics_import_no_deep_learning_library(sources):
    code = """import sys
from fusion_heads.cli.main import main
main("calibrate labels.json rgb.txt thermal.json --rule nms --out c.json".split())
main("fuse rgb.txt thermal.json --calibration c.json --out o.json".split())
main("eval labels.json o.json --metric coco".split())
print({"torch", "mmdet", "mmengine", "cv2"} & set(sys.modules))"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "AP50" in output
    assert output.endswith("set()\n")


def test_a_missing_libgl_gives_the_fix(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    code = "import sys; from fusion_heads.cli.main import main; sys.exit(main(sys.argv[1:]))"
    for command in (["prepare", "msrs", "."], ["demo"], ["bench", "msrs"]):
        done = subprocess.run([sys.executable, "-c", code, *command], cwd=tmp_path, capture_output=True, text=True)
        assert "opencv-python-headless" in done.stderr
        assert "Traceback" not in done.stderr
