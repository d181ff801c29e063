import os
import shutil
from pathlib import Path

import pytest

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.late.registry import RULES


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Generated scenes in the MSRS layout. Copy them before changing them."""
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder, {"train": 8, "val": 5, "test": 3})
    return folder


@pytest.fixture(scope="session")
def prepared(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("demo", "msrs"):
        prepare(load_card(name), scenes, folder / name, say=lambda line: None)
    return folder


@pytest.fixture
def data_root(prepared, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(prepared))
    return prepared


@pytest.fixture
def source(scenes, tmp_path):
    """A copy of the scenes that a test may spoil."""
    return Path(shutil.copytree(scenes, tmp_path / "source"))


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("FUSION_HEADS_TEST_DATA")):
        pytest.skip("set FUSION_HEADS_TEST_DATA to the folder that holds msrs391 and kaist-detections")
    return Path(folder)


@pytest.fixture(autouse=True)
def _only_built_in_rules():
    before = dict(RULES)
    yield
    RULES.clear()
    RULES.update(before)


@pytest.fixture
def exact_fp32(monkeypatch):
    """cuDNN computes fp32 convolutions in TF32 unless told otherwise."""
    monkeypatch.setattr("torch.backends.cudnn.allow_tf32", False)
