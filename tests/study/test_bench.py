"""What `bench` runs and records."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from fusion_heads.cli.main import main
from fusion_heads.config_files import resolve_config
from fusion_heads.late import fitting, read_detections
from fusion_heads.study.records.schema import Cost


def test_a_study_runs_once_and_scores_test_only_when_asked(bench):
    assert bench() == ["rgb", "thermal"]
    first = bench.records()
    assert [list(record["scores"]) for record in first.values()] == [["val"]] * 3
    assert (bench(), bench.predicted, bench.records()) == ([], [], first)
    assert bench("--test") == []
    tested = bench.records()
    assert all(record["scores"]["test"]["images"] == 3 for record in tested.values())
    shutil.rmtree("work_dirs")
    assert (bench("--test"), bench.records()) == ([], tested)
    assert main(["report"]) == main(["report", "--check"]) == 0
    assert r"| a\|b \<\$x\>/.. | nms of rgb + thermal |" in Path("RESULTS.md").read_text()


def test_a_study_that_is_up_to_date_is_run_and_checked_without_torch(bench):
    bench()
    code = """import sys
from fusion_heads.cli.main import main
statuses = [main(command.split()) for command in ("bench mine.yaml", "report", "report --check")]
print(statuses, "torch" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("[0, 0, 0] False\n")


def test_a_sweep_is_added_to_a_record_without_training_again(bench):
    bench()
    for name in ("rgb", bench.LATE):
        bench.rows[name]["sweep"] = True
    assert bench() == []
    faults = [f"{sensor} {fault}" for sensor in ("rgb", "thermal") for fault in ("dark", "noisy", "shifted")]
    assert [list(bench.records()[name, 0]["sweep"]["values"]) for name in ("rgb", bench.LATE)] == [faults[:3], faults]
    assert main(["report"]) == main(["report", "--check"]) == 0
    assert "| not used | not used | not used |" in Path("RESULTS.md").read_text()


def test_a_late_row_is_added_from_saved_detections_when_a_checkpoint_has_gone(bench):
    bench(rows=["rgb", "thermal"])
    for checkpoint in Path("work_dirs").rglob("*.pth"):
        checkpoint.unlink()
    assert bench() == []
    assert (bench.LATE, 0) in bench.records()


def test_a_late_row_never_mixes_new_weights_with_old_scores(bench):
    bench(rows=["rgb", "thermal"])
    before = bench.records()["thermal", 0]["weights"]
    shutil.rmtree("work_dirs/bench/mine/thermal")
    assert bench() == ["thermal"]
    weights = {row: record["weights"] for (row, _), record in bench.records().items()}
    assert weights["thermal"] != before
    assert weights[bench.LATE] == weights["rgb"] | weights["thermal"]


def test_a_calibrated_row_holds_its_fits_and_is_never_fitted_on_test(bench, monkeypatch):
    fitted_on, calibrate_rule = [], fitting.calibrate_rule

    def noting(truth, *rest):
        fitted_on.append(truth.path.name)
        return calibrate_rule(truth, *rest)

    monkeypatch.setattr("fusion_heads.study.rows.late.calibrate_rule", noting)
    bench.rows["fitted"] = {"rule": "bayes", "sources": ["rgb", "thermal"], "calibrate": True}
    bench("--test", **{"train_cfg.max_epochs": 5, "param_scheduler": None})
    scores = bench.records()["fitted", 0]["scores"]
    assert fitted_on == ["val.json"]
    assert [len(scores[split]["fitted"]) for split in ("val", "test")] == [5, 1]
    assert len({str(fold) for fold in scores["val"]["fitted"]}) == 5


def test_no_seed_is_dropped_from_the_test(bench):
    bench("--seeds", "3", "4", rows=["rgb"])
    bench("--seeds", "4", "--test", rows=["rgb"])
    assert {seed for (_, seed), record in bench.records().items() if "test" in record["scores"]} == {3, 4}


def test_a_row_is_fine_tuned_from_the_same_seed_of_another(bench):
    still = {"config": "mm_configs/demo/early_tiny.py", "cfg_options": {"optim_wrapper.optimizer.lr": 0.0}}
    bench.rows["tuned"] = still | {"start": "rgb"}
    assert bench("--seeds", "0", "1", rows=["rgb", "tuned"]) == ["rgb", "tuned"] * 2

    def head(row, seed):
        [path] = Path("work_dirs/bench/mine", row).glob(f"seed{seed}*/epoch_1.pth")
        return torch.load(path, weights_only=True)["state_dict"]["rpn_head.rpn_cls.weight"]

    assert [head("tuned", 1).equal(head("rgb", seed)) for seed in (0, 1)] == [False, True]
    shutil.rmtree("work_dirs/bench/mine/rgb")
    assert bench(rows=["rgb", "tuned"]) == []
    bench.rows["again"] = bench.rows["rgb"] | {"start": "rgb", "single_seed": True}
    assert bench(rows=["rgb", "tuned", "again"]) == ["rgb", "again"]
    assert [seed for row, seed in bench.records() if row == "again"] == [0]
    assert main(["report"]) == main(["report", "--check"]) == 0


def test_a_shared_start_is_counted_once_in_training_time(bench):
    bench.rows = {"base": bench.rows["rgb"]} | bench.rows
    for name in ("rgb", "thermal"):
        bench.rows[name] = bench.rows[name] | {"start": "base"}
    bench()
    for name, seconds in {"base": 100, "rgb": 110, "thermal": 130}.items():
        [path] = Path("work_dirs/bench/mine", name).glob("*/cost.json")
        cost = Cost.model_validate_json(path.read_text())
        path.write_text(cost.model_copy(update={"seconds": seconds}).model_dump_json())
    bench()
    assert bench.records()[bench.LATE, 0]["cost"]["seconds"] == 140


def test_a_second_seed_is_fused_with_the_first_and_trained_once(bench):
    bench.rows["next"] = bench.rows["rgb"] | {"seed_offset": 1}
    bench.rows["both"] = {"rule": "nms", "sources": ["rgb", "next"]}
    assert len(bench("--seeds", "0", "1", "--latency", rows=["rgb", "next", "both"])) == 3
    records = bench.records()
    assert list(records["both", 0]["weights"].values()) == [records["rgb", seed]["weights"]["rgb"] for seed in (0, 1)]
    times = {row: records[row, 0]["latency"]["ms"] for row in ("rgb", "next", "both")}
    assert times["both"] > times["rgb"] + times["next"] > 0


def test_folds_score_every_frame_once_by_a_model_that_did_not_train_on_it(bench, capsys):
    bench.keys["folds"] = 2
    bench.rows = {"rgb": bench.rows["rgb"], "late": {"rule": "nms", "sources": ["rgb"]}}
    assert bench() == ["rgb", "rgb"]
    scored = []
    for folder in Path("work_dirs/bench/mine/rgb").glob("seed0-*"):
        trained_on = resolve_config(folder / "rgb_tiny.py").train_dataloader.dataset.indices
        [path] = folder.glob("predictions/*/*.json")
        scored.append(read_detections(path).seen.tolist())
        assert sorted(scored[-1] + [index + 1 for index in trained_on]) == list(range(1, 17))
    assert sorted(scored) == [list(range(1, 9)), list(range(9, 17))]
    assert [record["scores"]["val"]["images"] for record in bench.records().values()] == [16, 16]
    assert main(["report"]) == main(["report", "--check"]) == 0
    assert "2-fold cross-validation" in Path("RESULTS.md").read_text()
    shutil.rmtree("work_dirs")
    assert bench() == []
    bench("--test", status=1)
    assert "none is left for --test" in capsys.readouterr().err


def test_a_second_bench_in_the_same_folder_is_refused(bench, capsys):
    Path("work_dirs/bench/mine").mkdir(parents=True)
    with FileLock("work_dirs/bench/mine/.lock"):
        assert bench(status=1) == []
    assert "another bench" in capsys.readouterr().err


RGB = {"config": "mm_configs/demo/rgb_tiny.py"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"config": "nowhere.py"}, "no config nowhere.py"),
        ({"rule": "nms", "sources": ["depth"]}, "sources names 'depth', which is no trained row"),
        ({"rule": "nope", "sources": ["rgb"]}, "Unknown rule"),
        ({"rule": "nms", "source": ["rgb"]}, "unknown key 'source'. Did you mean 'sources'?"),
        ({"rule": "nms", "sources": ["rgb"], "maps": {"shift": [0, 0]}}, "takes no masks"),
        ({"rule": "context", "sources": ["rgb"]}, "has no masks"),
        ({"realign": "rgb", "by": "thermal"}, "maps made from masks"),
        (RGB | {"start": "bad"}, "start names 'bad'"),
        (RGB | {"sweep": ["thermal"]}, "cannot sweep 'thermal'"),
        (RGB | {"cfg_options": ["a=1"]}, "cfg_options: expected a mapping"),
        (RGB | {"cfg_options": {"max_epochs": 6}}, "train_cfg.max_epochs"),
        (RGB | {"cfg_options": {"optimizer.lr": 0.1}}, "optim_wrapper.optimizer.lr"),
        (RGB | {"cfg_options": {"model.test_cfg.rcnn.max_per_image": 1}}, "max_per_img"),
    ],
)
def test_a_mistake_in_the_last_row_is_found_before_training(bench, capsys, row, message):
    bench.rows["bad"] = row
    assert bench(status=1) == []
    error = capsys.readouterr().err
    assert "mine.yaml: row 'bad'" in error
    assert message in error
