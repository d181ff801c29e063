import json
from pathlib import Path

import pytest
import yaml
from in_process import InProcess

from fusion_heads.cli.main import main
from fusion_heads.study.jobs import runners


@pytest.fixture(autouse=True)
def _jobs_in_this_process(request, monkeypatch):
    if "real_processes" not in request.fixturenames:
        monkeypatch.setattr("fusion_heads.study.bench.Processes", InProcess)


@pytest.fixture
def real_processes():
    """Asked for by a test whose jobs run in processes of their own."""


class Bench:
    """Runs the study `mine.yaml`. A test may change `rows`, and the study's other `keys`."""

    LATE = "a|b <$x>/.."

    def __init__(self):
        self.rows = {
            "rgb": {"config": "mm_configs/demo/rgb_tiny.py"},
            "thermal": {"config": "mm_configs/demo/thermal_tiny.py"},
            self.LATE: {"rule": "nms", "sources": ["rgb", "thermal"]},
        }
        self.keys, self.trained, self.predicted = {}, [], []

    def write(self, rows=None, **options):
        rows = {name: self.rows[name] for name in rows or self.rows}
        study = {"rows": rows, "cfg_options": {"train_cfg.max_epochs": 1} | options} | self.keys
        Path("mine.yaml").write_text(yaml.safe_dump(study, sort_keys=False))

    def __call__(self, *arguments, rows=None, status=0, **options):
        """Returns the names of the rows that it trained."""
        self.write(rows, **options)
        self.trained.clear()
        self.predicted.clear()
        assert main(["bench", "mine.yaml", *arguments]) == status
        return self.trained

    def records(self, folder="benchmark/records"):
        stored = [json.loads(path.read_text()) for path in Path(folder, "mine").glob("*.seed*.json")]
        return {(record["row"], record["seed"]): record for record in stored}


@pytest.fixture
def bench(source, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    assert main(["prepare", "demo", str(source)]) == 0
    bench, train, run_test = Bench(), runners.train, runners.run_test

    def noting_train(cfg, folder, *rest):
        bench.trained.append(folder.path.parent.name)
        train(cfg, folder, *rest)

    def noting_test(cfg, folder, out):
        bench.predicted.append(folder.parent.name)
        run_test(cfg, folder, out)

    monkeypatch.setattr(runners, "train", noting_train)
    monkeypatch.setattr(runners, "run_test", noting_test)
    return bench
