import errno
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import pytest
import torch
import yaml
from detectors import build, config
from filelock import FileLock

from fusion_heads.cli.main import main
from fusion_heads.late.calibration.stored import Calibration, ScoreMap
from fusion_heads.study.progress import Progress
from fusion_heads.study.runs import Run
from fusion_heads.study.workers import Workers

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


def records(folder="benchmark/records"):
    found = [json.loads(path.read_text()) for path in Path(folder, "mine").glob("*.json")]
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
        return Calibration([ScoreMap(name, False) for name in sources], {"bayes": {}})

    for module in ("late.fitting", "study.outputs"):
        monkeypatch.setattr(f"fusion_heads.{module}.calibrate_rule", spy)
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


def test_a_row_is_fine_tuned_from_the_same_seed_of_another(bench, monkeypatch):
    still = {"config": "mm_configs/demo/early_tiny.py", "cfg_options": {"optim_wrapper.optimizer.lr": 0.0}}
    monkeypatch.setitem(ROWS, "tuned", still | {"start": "rgb"})
    assert bench("--seeds", "0", "1", rows=["rgb", "tuned"]) == ["rgb", "tuned"] * 2

    def head(row, seed):
        [path] = Path("work_dirs/bench/mine", row).glob(f"seed{seed}*/epoch_1.pth")
        return torch.load(path, weights_only=True)["state_dict"]["rpn_head.rpn_cls.weight"]

    assert [head("tuned", 1).equal(head("rgb", seed)) for seed in (0, 1)] == [False, True]
    shutil.rmtree("work_dirs/bench/mine/rgb")
    assert bench(rows=["rgb", "tuned"]) == []
    monkeypatch.setitem(ROWS, "again", ROWS["rgb"] | {"start": "rgb", "single_seed": True})
    assert bench(rows=["rgb", "tuned", "again"]) == ["rgb", "again"]
    assert [seed for row, seed in records() if row == "again"] == [0]


def test_a_second_seed_is_fused_with_the_first_and_trained_once(bench, monkeypatch):
    monkeypatch.setitem(ROWS, "next", ROWS["rgb"] | {"seed_offset": 1})
    monkeypatch.setitem(ROWS, "both", {"rule": "nms", "sources": ["rgb", "next"]})
    assert bench("--seeds", "0", "1", "--latency", rows=["rgb", "next", "both"]) == ["rgb", "next", "next"]
    found = records()
    assert found["both", 0]["weights"] == found["rgb", 0]["weights"] + found["rgb", 1]["weights"]
    times = {row: found[row, 0]["latency"]["ms"] for row in ("rgb", "next", "both")}
    assert times["both"] > times["rgb"] + times["next"] > 0


def test_a_failed_row_stops_only_the_rows_that_need_it(bench, monkeypatch, capsys):
    good = ROWS["rgb"]
    monkeypatch.setitem(ROWS, "rgb", good | {"cfg_options": {"model.neck.type": "Missing"}})
    monkeypatch.setitem(ROWS, "tuned", good | {"start": "rgb"})
    assert bench(rows=ROWS, status=1) == ["rgb", "thermal"]
    assert "These rows failed: rgb, seed 0; a|b" in capsys.readouterr().err
    assert list(records()) == [("thermal", 0)]
    assert main(["report"]) == 0
    assert Path("RESULTS.md").read_text().count("**Failed: ") == 3
    monkeypatch.setitem(ROWS, "rgb", good)
    assert bench(rows=ROWS) == ["rgb", "tuned"]
    assert main(["report"]) == 0
    assert "Failed" not in Path("RESULTS.md").read_text()


@pytest.mark.parametrize("name", ["epoch_1.pth", "val-", "rgb.seed0.json"])
def test_a_full_disk_stops_the_study_and_spoils_nothing(bench, monkeypatch, capsys, name):
    sync = os.fsync

    def full(descriptor):
        if name in Path(f"/proc/self/fd/{descriptor}").resolve().name:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert bench(rows=ROWS, status=1) == ["rgb"]
    message = capsys.readouterr().err.splitlines()[-1]
    assert name in message and "No space left on device. Make room" in message
    assert not [path for pattern in ("*.partial", "*.failed") for path in Path().rglob(pattern)]
    assert bench(rows=ROWS) == ["rgb", "thermal"][name != "epoch_1.pth" :]


OWN_NECK = """
from mmdet.models import FPN
from mmdet.registry import MODELS
MODELS.register_module("OwnNeck", module=FPN)
"""
KILLER = """
import os, sys
from fusion_heads.cli.main import main
sync = os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if sys.argv[1] in os.readlink(f"/proc/self/fd/{file}") else sync(file)
main(["bench", "mine.yaml"])
"""


def test_a_bench_killed_while_it_trains_predicts_and_records_ends_as_one_left_alone(bench):
    bench("--records", "calm", "--work-dir", "calm_work", **{"train_cfg.max_epochs": 2})
    for moment in ("epoch_2.pth", ".val-", ".rgb.seed0.json"):
        assert subprocess.run([sys.executable, "-c", KILLER, moment], capture_output=True).returncode == -9
        assert not records()
    assert bench(**{"train_cfg.max_epochs": 2}) == []
    assert [path.name for path in Path("benchmark/records/mine").iterdir()] == ["rgb.seed0.json"]
    calm, killed = (Path(folder, "mine/rgb/val.seed0.json").read_text() for folder in ("calm_work", "work_dirs/bench"))
    assert len(json.loads(calm)["detections"]) and calm == killed


def test_jobs_train_side_by_side_and_a_checkouts_records_stay_as_they_are(bench, monkeypatch):
    Path("own_neck.py").write_text(OWN_NECK)
    monkeypatch.syspath_prepend(Path.cwd())
    own = {"custom_imports.imports": ["fusion_heads.models", "own_neck"], "model.neck.type": "OwnNeck"}
    Path("benchmark/records").mkdir(parents=True)
    Path("benchmark/records/.published").touch()
    assert bench("--jobs", "2", rows=ROWS, **own) == []  # nothing in this process
    assert (len(records("results/records")), records()) == (3, {})


def test_each_worker_has_its_own_gpu_and_a_dead_one_is_reported(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    check = "import os; os._exit(int(os.environ['CUDA_VISIBLE_DEVICES']))"
    with Workers(None) as workers:
        for key in "ab":
            workers.start(key, partial(exec, check, {}))
        causes = dict(workers.finished() for _ in range(2))
    assert ("status 3" in str(causes["a"]), "status 5" in str(causes["b"])) == (True, True)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3,5"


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
        ({"rule": "nms", "sources": ["rgb"], "maps": {"shift": [0, 0]}}, "takes no masks"),
        ({"rule": "context", "sources": ["rgb"]}, "has no masks"),
        ({"realign": "rgb", "by": "thermal"}, "maps made from masks"),
        (ROWS["rgb"] | {"start": "bad"}, "start must name a trained row above it"),
        (ROWS["rgb"] | {"sweep": ["thermal"]}, "cannot sweep 'thermal'"),
        (ROWS["rgb"] | {"cfg_options": ["a=1"]}, "cfg_options must map"),
    ],
)
def test_a_mistake_in_the_last_row_is_found_before_training(bench, monkeypatch, capsys, row, message):
    monkeypatch.setitem(ROWS, "bad", row)
    assert bench(rows=ROWS, status=1) == []
    assert message in capsys.readouterr().err
