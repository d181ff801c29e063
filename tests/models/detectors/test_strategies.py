import re

import numpy as np
import pytest
import torch
from detectors import CONFIGS, DEVICES, batch, build, config
from mmengine.optim import build_optim_wrapper

from fusion_heads.config_files import dataset_of, streams_of
from fusion_heads.data.prepare.card import load_card
from fusion_heads.models.detectors.instances import to_detections

SHIPPED = sorted(f"{path.parent.name}/{path.stem}" for path in CONFIGS.glob("[!_]*/*.py"))
# The rest differ from one of these by their data or their rule. benchmark/smoke.py runs those of paper size.
# tests/stock trains those that come from a stock config.
ELSEWHERE = "late_[pab].*r50|_(rtmdet|yolox|dino|detr|cascade|strong|robust)"
STEPPED = [name for name in SHIPPED if name.startswith(("demo", "msrs")) and not re.search(ELSEWHERE, name)]


def smoke(name):
    """The config with no pretraining, on the test scenes at their own small size, with few RoIs."""
    cfg = config(name, model__backbone__init_cfg=None)
    if cfg.model.detector == "FasterRCNN":
        cfg.model.train_cfg.rcnn.sampler.num, cfg.model.test_cfg.rpn.max_per_img = 16, 20
    else:
        cfg.model.test_cfg.score_thr = 0.001
    for split in ("train", "val"):
        for step in cfg[f"{split}_dataloader"].dataset.pipeline:
            if step.type == "Registered":
                step.transforms[0].scale = (128, 96)
    return cfg


@pytest.mark.parametrize("name", sorted(set(SHIPPED) - set(STEPPED)))
def test_every_other_config_agrees_with_its_card(name):
    cfg, card = config(name), load_card(name.split("/")[0])
    assert (cfg.model.classes, cfg.test_evaluator.get("metric", "coco")) == (card.classes, card.metric)
    channels = {key: modality.channels for key, modality in card.modalities.items()}
    for split in ("train", "val", "test"):
        dataset = dataset_of(cfg, split)
        assert (dataset.name, dataset.split) == (card.name, split)
        maps = {"maps": len(dataset.maps.get("classes", card.classes))} if "maps" in dataset else {}
        for stream in streams_of(cfg.model):
            assert all(len(cfg.model.sensors[key].mean) == (channels | maps)[key] for key in stream)
    for member in cfg.model.get("members", {"": cfg.model}).values():
        assert member.streams != [["rgb"]] or card.modalities["rgb"].alone


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", STEPPED)
def test_every_kind_of_config_builds_trains_a_step_and_predicts(data_root, name, device):
    cfg = smoke(name)
    model = build(cfg).to(device)
    before = {
        key: weight.clone()
        for key, weight in model.named_parameters()
        if key.endswith(("fc_cls.weight", "retina_cls.weight"))
    }
    losses = model.train_step(batch(cfg), build_optim_wrapper(model, cfg.optim_wrapper))
    assert losses["loss"].isfinite()
    assert before
    assert not any(torch.equal(model.get_parameter(key), weight) for key, weight in before.items())
    with torch.no_grad():
        [result] = model.eval().val_step(batch(cfg, "val", 1))
    detections = to_detections(result.pred_instances, 0)
    assert len(detections)
    assert np.isfinite(detections.boxes).all()
    assert set(detections.labels) <= {1, 2, 3}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["early_r18", "middle_r18", "late_bayes_r18"])
def test_every_modality_gets_a_gradient_and_changes_the_output(data_root, name, precision, device):
    cfg = smoke(f"msrs/{name}")
    cfg.model.update(precision=precision)
    cfg.model.backbone.frozen_stages = 1 if name == "early_r18" else -1
    model = build(cfg).to(device).train()
    data = model.data_preprocessor(batch(cfg), True)
    model.parse_losses(model.loss(data["inputs"], data["data_samples"]))[0].backward()
    stems = [weight for key, weight in model.named_parameters() if key.endswith("conv1.weight") and "layer" not in key]
    by_channel = torch.cat([stem.grad.abs().sum(dim=(0, 2, 3)) for stem in stems])
    assert by_channel.shape == (4,)
    assert (by_channel > 0).all()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)

    def scores(dark):
        inputs = data["inputs"].clone()
        inputs[:, dark] = 0
        with torch.no_grad():
            return model.eval().predict(inputs, data["data_samples"])[0].pred_instances.scores.tolist()

    assert scores([]) == scores([])
    assert scores([]) != scores([0, 1, 2])
    assert scores([]) != scores([3])


def test_detections_carry_their_posterior_and_a_variance_in_original_pixels(data_root):
    cfg = config("demo/early_tiny")
    model, data = build(cfg).eval(), batch(cfg, "val", 1)
    with torch.no_grad():
        detections = to_detections(model.val_step(data)[0].pred_instances, 0)
        data["data_samples"][0].set_metainfo({"scale_factor": (2.0, 2.0)})
        halved = to_detections(model.val_step(data)[0].pred_instances, 0)
    np.testing.assert_allclose(detections.posteriors[np.arange(len(detections)), detections.labels], detections.scores)
    np.testing.assert_allclose(detections.posteriors.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(halved.variances * 4, detections.variances, rtol=1e-5)


@pytest.mark.parametrize("layers", ["fast", "stock"])
def test_a_batch_without_objects_trains_as_background(data_root, layers):
    cfg = config("demo/early_tiny", model__layers=layers)
    model, data = build(cfg), batch(cfg)
    for sample in data["data_samples"]:
        sample.gt_instances = sample.gt_instances[:0]
    losses = model.train_step(data, build_optim_wrapper(model, cfg.optim_wrapper))
    assert 0 < losses["loss_cls"] < 10
    assert losses["loss_bbox"] == losses["loss_variance"] == 0


def test_learning_the_variance_leaves_the_rest_of_the_detector_alone(data_root):
    cfg = config("demo/early_tiny")
    model = build(cfg)
    torch.nn.init.normal_(model.roi_head.bbox_head.fc_var.weight, std=0.01)
    model(**model.data_preprocessor(batch(cfg), True), mode="loss")["loss_variance"].backward()
    touched = {key for key, weight in model.named_parameters() if weight.grad is not None and weight.grad.any()}
    assert touched == {"roi_head.bbox_head.fc_var.weight", "roi_head.bbox_head.fc_var.bias"}
