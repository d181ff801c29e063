import re

import pytest
import torch
from detectors import CONFIGS, STOCK, config, runner
from mmdet.registry import MODELS
from mmengine.config import Config

from fusion_heads.cli.main import main
from fusion_heads.models.configs import read_config
from fusion_heads.models.engine.runner import FusionRunner

MIDDLE = dict(model__streams=[["rgb"], ["thermal"]], model__merge_stage=2)


def two_epochs(name, folder, **options):
    """The second is past the switch of pipelines."""
    switch = {"rtmdet": dict(custom_hooks__1__switch_epoch=1), "yolox": dict(custom_hooks__0__num_last_epochs=0)}
    options = dict(train_cfg__max_epochs=2, train_cfg__val_interval=2) | switch.get(name, {}) | options
    return runner(f"demo/early_{name}", folder, **options)


@pytest.mark.parametrize("name", ["rtmdet", "yolox", "dino", "cascade_rcnn"])
def test_a_stock_detector_trains_past_its_switch_and_predicts(data_root, scenes, tmp_path, name):
    run = two_epochs(name, tmp_path, **MIDDLE, param_scheduler=[], optim_wrapper__optimizer__lr=1e-4)
    run.train()
    dataset = run.train_dataloader.dataset
    if name == "rtmdet":
        assert "Mosaic" not in repr(dataset.pipeline)
    if name == "yolox":
        assert run.detector.bbox_head.use_l1
        assert set(dataset._skip_type_keys) < set(dataset.pipeline_types)
    merged = run.detector.backbone.merges[0].project.weight
    assert not merged.equal(run.detector.backbone.merges[0].mean_of([True, True])["project.weight"])

    options = ["--cfg-options", "model.streams=[[rgb],[thermal]]", "model.merge_stage=2"]
    path = str(CONFIGS / f"demo/early_{name}.py")
    inputs = ["--input", f"rgb={scenes}/test/vi", "--input", f"thermal={scenes}/test/ir"]
    assert (
        main(["predict", path, str(tmp_path / "epoch_2.pth"), *inputs, "--out", str(tmp_path / "out"), *options]) == 0
    )
    assert main(["browse", path, "--out", str(tmp_path / "seen"), "--count", "2"]) == 0


@pytest.fixture(scope="module")
def averaged(prepared, tmp_path_factory):
    """A run whose averaged weights lag far behind the trained ones."""
    folder = tmp_path_factory.mktemp("averaged")
    options = {f"{split}_dataloader__dataset__data_root": str(prepared / "demo") for split in ("train", "val", "test")}
    options |= dict(custom_hooks__0__gamma=1, param_scheduler=[], model__test_cfg__score_thr=0)
    two_epochs("rtmdet", folder, **options).train()
    return folder, options


def test_a_resumed_run_goes_on_from_the_trained_weights_and_not_from_their_average(averaged, tmp_path):
    folder, options = averaged
    two_epochs("rtmdet", tmp_path, resume=True, load_from=str(folder / "epoch_1.pth"), **options).train()
    unbroken, resumed = (torch.load(path / "epoch_2.pth") for path in (folder, tmp_path))
    key = "bbox_head.rtm_cls.0.weight"
    assert not unbroken["state_dict"][key].equal(unbroken["ema_state_dict"][f"module.{key}"])
    for part in ("state_dict", "ema_state_dict"):
        torch.testing.assert_close(resumed[part], unbroken[part], rtol=0, atol=0)


def test_the_averaged_model_is_tested_with_the_checkpoints_statistics(averaged, tmp_path):
    folder, options = averaged
    options = options | dict(load_from=str(folder / "epoch_2.pth"))
    for name, changed in (("same", {}), ("changed", dict(model__sensors__thermal__mean=[200]))):
        two_epochs(
            "rtmdet", tmp_path / name, test_evaluator__out=str(tmp_path / f"{name}.json"), **options, **changed
        ).test()
    assert (tmp_path / "same.json").read_text() == (tmp_path / "changed.json").read_text()


def test_the_lines_in_the_docs_train(data_root, tmp_path):
    docs = (CONFIGS.parent / "docs/stock-detectors.md").read_text()
    lines = re.search(r"```python\n(.+?)```", docs, re.DOTALL)[1]
    assert len([line for line in lines.splitlines() if line]) <= 5
    (tmp_path / "mine.py").write_text(lines)
    cfg = read_config(tmp_path / "mine.py")
    assert cfg.load_from == config("msrs/early_rtmdet_tiny").load_from

    # The model zoo is not asked. Its file is the state of the stock detector, as here.
    stock = MODELS.build(Config.fromfile(STOCK / "rtmdet/rtmdet_tiny_8xb32-300e_coco.py").model)
    torch.nn.init.normal_(stock.bbox_head.rtm_cls[0].weight)
    torch.save({"state_dict": stock.state_dict()}, tmp_path / "coco.pth")
    cfg.merge_from_dict(
        {"load_from": str(tmp_path / "coco.pth"), "work_dir": str(tmp_path / "run"), "log_level": "ERROR"}
    )
    cfg.merge_from_dict({"train_dataloader.batch_size": 1, "train_dataloader.dataset.indices": 1})
    cfg.merge_from_dict({"train_cfg.max_epochs": 1, "val_cfg": None, "val_dataloader": None, "val_evaluator": None})
    model = FusionRunner.from_cfg(cfg).train()
    torch.testing.assert_close(
        model.bbox_head.rtm_cls[0].weight, stock.bbox_head.rtm_cls[0].weight[:3], atol=1e-4, rtol=0
    )
    assert (tmp_path / "run/epoch_1.pth").is_file()
