import json
import shutil
from pathlib import Path

import cv2
import pytest
import torch
import yaml
from detectors import build, config
from filelock import FileLock

from fusion_heads.cli.main import main
from fusion_heads.late.calibration import Calibration, ScoreMap
from fusion_heads.late.fitting import Fit
from fusion_heads.study.progress import Progress
from fusion_heads.study.runs import Run

ROWS = {
    "rgb": {"config": "mm_configs/demo/rgb_tiny.py"},
    "thermal": {"config": "mm_configs/demo/thermal_tiny.py"},
    "a|b <$x>/..": {"rule": "nms", "sources": ["rgb", "thermal"]},
}


@pytest.fixture
def bench(source, tmp_path, monkeypatch):
    """Runs a study in a fresh folder, and returns the names of the rows that it trained."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    assert main(["prepare", "demo", str(source)]) == 0
    trained, train = [], Run.train
    monkeypatch.setattr(Run, "train", lambda run, progress: (trained.append(run.row.name), train(run, progress)))

    def run(*arguments, rows=("rgb",), status=0, **options):
        study = {"rows": {name: ROWS[name] for name in rows}, "cfg_options": {"train_cfg.max_epochs": 1} | options}
        Path("mine.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        trained.clear()
        assert main(["bench", "mine.yaml", *arguments]) == status
        return trained

    return run


def records():
    found = [json.loads(path.read_text()) for path in Path("benchmark/records/mine").glob("*.json")]
    return {(record["row"], record["seed"]): record for record in found}


def test_a_study_runs_once_and_scores_test_only_when_asked(bench):
    assert bench(rows=ROWS) == ["rgb", "thermal"]
    first = records()
    assert [list(record["scores"]) for record in first.values()] == [["val"]] * 3
    assert {"config", "recipe", "versions", "device", "precision", "seconds"} <= first["rgb", 0].keys()
    assert bench(rows=ROWS) == []
    assert records() == first
    assert bench("--test", rows=ROWS) == []
    tested = records()
    assert all(record["scores"]["test"]["images"] == 3 for record in tested.values())

    shutil.rmtree("work_dirs")
    assert bench("--test", rows=ROWS) == []
    assert records() == tested

    assert main(["report"]) == main(["report", "--check"]) == 0
    assert r"| a\|b \<\$x\>/.. | nms of rgb + thermal |" in Path("RESULTS.md").read_text()
    path = Path("benchmark/records/mine/rgb.seed0.json")
    tested["rgb", 0]["scores"]["val"]["values"]["AP50"] += 1
    path.write_text(json.dumps(tested["rgb", 0]))
    assert main(["report", "--check"]) == 1


def test_a_sweep_is_added_to_a_record_without_training_again(bench, monkeypatch):
    bench(rows=ROWS)
    late = list(ROWS)[2]
    for name in ("rgb", late):
        monkeypatch.setitem(ROWS, name, ROWS[name] | {"sweep": True})
    assert bench(rows=ROWS) == []
    faults = [f"{sensor} {fault}" for sensor in ("rgb", "thermal") for fault in ("dark", "noisy", "shifted")]
    assert [list(records()[name, 0]["sweep"]["values"]) for name in ("rgb", late)] == [faults[:3], faults]
    assert main(["report"]) == 0
    assert "| not used | not used | not used |" in Path("RESULTS.md").read_text()


def test_a_changed_config_image_or_initial_weights_trains_again(bench, source):
    bench()
    assert bench(**{"optim_wrapper.optimizer.lr": 0.001}) == ["rgb"]
    path = str(source / "train/vi/00000D.png")
    cv2.imwrite(path, 255 - cv2.imread(path))
    assert bench() == ["rgb"]
    state = build(config("demo/rgb_tiny")).state_dict()
    for _ in range(2):
        state["rpn_head.rpn_cls.bias"] += 1
        torch.save(state, "initial.pth")
        assert bench(load_from="initial.pth") == ["rgb"]
    assert bench(load_from="initial.pth") == []


def test_changed_validation_labels_or_trained_weights_are_scored_again(bench, source):
    bench(rows=ROWS)
    before = records()
    (source / "val/labels/00000D.txt").write_text("")
    main(["prepare", "demo", str(source)])
    [path] = Path("work_dirs").glob("bench/mine/rgb/*/epoch_1.pth")
    checkpoint = torch.load(path, weights_only=True)
    checkpoint["state_dict"]["rpn_head.rpn_cls.bias"] += 1
    torch.save(checkpoint, path)
    assert bench(rows=ROWS) == []
    for key, record in records().items():
        assert record["scores"]["val"]["data"] != before[key]["scores"]["val"]["data"]
        assert (record["weights"] == before[key]["weights"]) == (key[0] == "thermal")


def test_a_late_row_never_mixes_new_weights_with_old_scores(bench):
    bench(rows=["rgb", "thermal"])
    shutil.rmtree("work_dirs/bench/mine/thermal")
    assert bench(rows=ROWS) == ["thermal"]
    weights = {row: record["weights"] for (row, _), record in records().items()}
    assert weights[list(ROWS)[2]] == weights["rgb"] + weights["thermal"]


def test_a_calibrated_row_is_cross_validated_and_never_fitted_on_test(bench, monkeypatch):
    fits = []

    def spy(truth, sources, *rest):
        fits.append((truth.path.name, len(truth.images)))
        return Fit(Calibration([ScoreMap(name, False) for name in sources], {"bayes": {}}), {}, {})

    for module in ("late.fitting", "study.bench"):
        monkeypatch.setattr(f"fusion_heads.{module}.calibrate", spy)
    monkeypatch.setitem(ROWS, "fitted", {"rule": "bayes", "sources": ["rgb", "thermal"], "calibrate": True})
    bench("--test", rows=ROWS)
    assert fits == [("val.json", 4)] * 5 + [("val.json", 5)]


def test_no_seed_is_dropped_from_the_test(bench):
    bench("--seeds", "3", "4")
    bench("--seeds", "4", "--test")
    assert {seed for (_, seed), record in records().items() if "test" in record["scores"]} == {3, 4}


def test_an_interrupted_run_goes_on_from_its_last_epoch(bench, monkeypatch):
    steps = []

    def advance(progress, work, seconds, where):
        steps.append(where[-12:])
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "advance", advance)
    bench(status=130, **{"train_cfg.max_epochs": 2})
    assert not records()
    bench(**{"train_cfg.max_epochs": 2})
    assert steps == ["epoch 1 of 2"] * 2 + ["epoch 2 of 2"] * 3


def test_a_second_bench_in_the_same_folder_is_refused(bench, capsys):
    Path("work_dirs/bench/mine").mkdir(parents=True)
    with FileLock("work_dirs/bench/mine/.lock"):
        assert bench(status=1) == []
    assert "another bench" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"config": "nowhere.py"}, "no config nowhere.py"),
        ({"rule": "nms", "sources": ["depth"]}, "sources must list trained rows"),
        ({"rule": "nope", "sources": ["rgb"]}, "Unknown rule"),
        ({"rule": "nms", "source": ["rgb"]}, "missing key 'sources'"),
    ],
)
def test_a_mistake_in_the_last_row_is_found_before_training(bench, monkeypatch, capsys, row, message):
    monkeypatch.setitem(ROWS, "bad", row)
    assert bench(rows=ROWS, status=1) == []
    assert message in capsys.readouterr().err
