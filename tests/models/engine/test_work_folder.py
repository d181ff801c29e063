"""No run replaces or resumes another's checkpoints by accident."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
from detectors import CONFIGS, config, runner

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.errors import InputError
from fusion_heads.models.engine.work_folder import CheckpointFolder, work_dir_of

pytestmark = pytest.mark.usefixtures("data_root")
RGB = "demo/rgb_tiny"


@pytest.fixture(scope="module")
def first_run(prepared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSION_HEADS_DATA", str(prepared))
        runner(RGB, folder).train()
    return folder


@pytest.fixture
def taken(first_run, tmp_path):
    """A work folder that holds one finished epoch."""
    return Path(shutil.copytree(first_run, tmp_path / "taken"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def as_saved_by_0_2(path):
    saved = torch.load(path, weights_only=True)
    del saved["meta"]["fusion_heads_inputs"], saved["meta"]["fusion_heads_recipe"]
    torch.save(saved, path)


def default_folder(name, **options):
    """With the `work_dir` that MMDetection's scripts make up."""
    return work_dir_of(config(name, work_dir=f"./work_dirs/{Path(name).name}", **options))


def test_the_default_folder_is_named_for_the_dataset_and_the_config():
    assert default_folder("msrs/early_r50") == "work_dirs/msrs-early_r50"
    assert default_folder("kaist/early_r50") == "work_dirs/kaist-early_r50"
    assert default_folder(RGB, train_dataloader__dataset__data_root="data/b") == "work_dirs/demo-b-rgb_tiny"


def test_a_folder_that_was_asked_for_is_used_even_if_it_is_upstreams_default(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", str(CONFIGS / f"{RGB}.py"), "--work-dir", "./work_dirs/rgb_tiny"])
    assert default_folder(RGB) == "./work_dirs/rgb_tiny"


def test_resume_finds_a_run_that_release_0_2_began_on_this_dataset(taken, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_saved_by_0_2(taken / "epoch_1.pth")
    shutil.copytree(taken, "work_dirs/rgb_tiny")
    assert default_folder(RGB, resume=True) == "work_dirs/rgb_tiny"
    assert default_folder(RGB, resume=True, train_dataloader__dataset__name="msrs") == "work_dirs/msrs-rgb_tiny"


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("release", ["now", "0.2"])
def test_another_datasets_checkpoints_are_left_alone(taken, tmp_path, resume, release):
    if release == "0.2":
        as_saved_by_0_2(taken / "epoch_1.pth")
    write_scenes(tmp_path / "scenes", {"train": 8, "val": 1}, seed=1)
    prepare(load_card("demo"), tmp_path / "scenes", tmp_path / "b", say=len)
    before = contents(taken)
    with pytest.raises(InputError, match=r"epoch_1\.pth: belongs to another run: .*(other frames|the dataset)"):
        runner(RGB, taken, resume=resume, train_dataloader__dataset__data_root=str(tmp_path / "b")).train()
    assert contents(taken) == before


@pytest.mark.parametrize(
    ("resume", "key", "value"),
    [
        (False, "optim_wrapper.optimizer.lr", 0.1),
        (True, "optim_wrapper.optimizer.lr", 0.1),
        (True, "randomness.seed", 1),
        (True, "train_dataloader.batch_size", 2),
        (False, "train_cfg.max_epochs", 3),
        (False, "model.sensors.rgb.mean", [0, 0, 0]),
        (False, "load_from", "other.pth"),
    ],
)
def test_another_recipes_checkpoints_are_left_alone(taken, resume, key, value):
    before = contents(taken)
    with pytest.raises(InputError, match=rf"belongs to another run: it has {key} = .*, and this run"):
        runner(RGB, taken, resume=resume, **{key.replace(".", "__"): value}).train()
    assert contents(taken) == before


def test_weights_that_we_did_not_write_are_left_alone(tmp_path):
    torch.save({"w": torch.ones(1)}, tmp_path / "epoch_1.pth")
    with pytest.raises(InputError, match="does not say how it was trained"):
        runner(RGB, tmp_path).train()


def test_the_same_run_resumes_after_its_data_has_moved(taken, data_root, tmp_path):
    moved = shutil.copytree(data_root / "demo", tmp_path / "moved")
    changes = dict(train_dataloader__dataset__data_root=str(moved), model__test_cfg__rcnn__score_thr=0.5)
    runner(RGB, taken, resume=True, train_cfg__max_epochs=2, default_hooks__logger__interval=1, **changes).train()
    assert torch.load(taken / "epoch_2.pth", weights_only=True)["meta"]["iter"] == 4


def test_naming_the_checkpoint_resumes_it_under_another_recipe(taken):
    named = dict(resume=True, load_from=str(taken / "epoch_1.pth"))
    runner(RGB, taken, **named, train_cfg__max_epochs=2, optim_wrapper__clip_grad=dict(max_norm=1)).train()
    assert (taken / "epoch_2.pth").is_file()


def test_two_runs_cannot_train_in_one_folder_at_once(tmp_path):
    with CheckpointFolder(config(RGB), tmp_path).held(), pytest.raises(InputError, match="another run is training"):
        runner(RGB, tmp_path).train()


@pytest.mark.parametrize(("out_dir", "template"), [("kept", None), (None, "model[{:03d}].pt"), ("kept", "e{}.pth")])
def test_resume_follows_the_checkpoint_hook(tmp_path, out_dir, template):
    hook = dict(out_dir=out_dir and str(tmp_path / out_dir), filename_tmpl=template)
    runner(RGB, tmp_path / "work", default_hooks__checkpoint=hook).train()
    second = runner(RGB, tmp_path / "work", default_hooks__checkpoint=hook, resume=True, train_cfg__max_epochs=2)
    second.train()
    assert len(second.message_hub.get_scalar("train/loss").data[0]) == 2  # the second epoch's steps alone
