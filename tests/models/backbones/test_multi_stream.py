import pytest
import torch
from detectors import build, config
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.registry import init_default_scope

from fusion_heads.errors import InputError
from fusion_heads.models.backbones.multi_stream import FusionBackbone
from fusion_heads.models.backbones.stem import RGB, widen
from fusion_heads.models.engine.checkpoints import load_weights

BACKBONES = {
    "resnet": dict(type="ResNet", depth=18, base_channels=8, out_indices=(1,), frozen_stages=1),
    "darknet": dict(type="CSPDarknet", deepen_factor=0.33, widen_factor=0.125, out_indices=(2,)),
    "swin": dict(type="SwinTransformer", embed_dims=12, depths=(1, 1), num_heads=(1, 2), out_indices=(1,)),
}
SENSORS = dict(rgb=3, thermal=1, maps=15)


@pytest.mark.parametrize("streams", [[["thermal"]], [["rgb", "thermal"]], [["rgb", "maps"]], [["rgb"], ["thermal"]]])
@pytest.mark.parametrize("name", BACKBONES)
def test_a_pretrained_backbone_answers_a_grey_picture_as_it_did(tmp_path, name, streams):
    init_default_scope("mmdet")
    cfg = BACKBONES[name]
    stock = MODELS.build(cfg)
    stock.eval()
    prefix = "backbone." if name == "swin" else ""  # which Swin's own loader expects
    torch.save({prefix + key: value for key, value in stock.state_dict().items()}, tmp_path / "w.pth")
    cfg = cfg | dict(init_cfg=ConfigDict(type="Pretrained", checkpoint=str(tmp_path / "w.pth")))
    ours = FusionBackbone(cfg, streams, SENSORS, list(SENSORS), dict(type="ConcatMerge"))
    ours.init_weights()
    grey = torch.randn(1, 1, 64, 64)
    answers = ours.eval()(grey.expand(1, 19, 64, 64))[0], stock(grey.expand(1, 3, 64, 64))[0]
    torch.testing.assert_close(*answers, atol=1e-4, rtol=1e-4)


STAGED = {
    "cspnext": dict(type="CSPNeXt", deepen_factor=0.167, widen_factor=0.125, frozen_stages=1),
    "darknet": dict(type="CSPDarknet", deepen_factor=0.33, widen_factor=0.125),
    "swin": dict(type="SwinTransformer", embed_dims=12, depths=(1,) * 4, num_heads=(1, 2, 2, 2), out_indices=(1, 2, 3)),
}


@pytest.mark.parametrize("stage", [1, 2, 3, 4])
@pytest.mark.parametrize("name", STAGED)
def test_other_backbones_merged_at_a_stage_start_as_the_stock_one_and_keep_no_idle_weights(name, stage):
    init_default_scope("mmdet")
    stock = MODELS.build(STAGED[name])
    for weight in stock.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    stock.double().eval()
    ours = FusionBackbone(
        STAGED[name], [["rgb"], ["thermal"]], SENSORS, ["rgb", "thermal"], dict(type="GateMerge"), stage
    )
    ours.double().load_state_dict(ours.adapt(stock.state_dict()), strict=False)
    grey = torch.randn(2, 1, 64, 96, dtype=torch.float64)
    torch.testing.assert_close(ours.eval()(grey.expand(2, 4, 64, 96)), tuple(stock(grey.expand(2, 3, 64, 96))))
    # Training in several processes stops at a weight that gets no gradient.
    sum(level.sum() for level in ours.train()(torch.randn(2, 4, 64, 96).double())).backward()
    assert [key for key, weight in ours.named_parameters() if weight.requires_grad and weight.grad is None] == []


def test_a_whole_detectors_checkpoint_serves_as_a_backbones(tmp_path):
    source = build(config("demo/rgb_tiny"))
    state = {key.replace("streams.rgb.", ""): value + 1 for key, value in source.state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "w.pth")
    init_cfg = dict(_delete_=True, type="Pretrained", checkpoint=str(tmp_path / "w.pth"))
    model = build(config("demo/middle_tiny", model__backbone__init_cfg=init_cfg))
    assert model.backbone.streams["thermal"].layer2[0].conv1.weight.equal(state["backbone.layer2.0.conv1.weight"])


def test_zero_channels_start_silent_and_known_ones_move_by_name():
    weight = torch.randn(8, 3, 7, 7)
    widened = widen(weight, RGB, dict(maps=15, rgb=3), "zero")
    assert torch.equal(widened[:, 15:], weight)
    assert not widened[:, :15].any()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (None, r"w\.pth: cannot get these weights.*init_cfg\.checkpoint"),
        ({"other": torch.ones(1)}, "no fitting weights"),
    ],
)
def test_pretrained_weights_that_are_missing_or_foreign_stop_the_run(tmp_path, state, message):
    if state:
        torch.save(state, tmp_path / "w.pth")
    with pytest.raises(InputError, match=message):
        build(config("msrs/early_r18", model__backbone__init_cfg__checkpoint=str(tmp_path / "w.pth")))


def test_a_backbone_with_no_word_on_its_weights_is_refused():
    cfg = config("demo/early_tiny")
    del cfg.model.backbone["init_cfg"]
    with pytest.raises(InputError, match="random weights"):
        build(cfg)


@pytest.mark.parametrize("stock_keys", [False, True])
@pytest.mark.parametrize("name", ["thermal", "early", "middle"])
def test_load_from_an_rgb_detector_is_widened_too(tmp_path, name, stock_keys):
    pretrained, model = build(config("demo/rgb_tiny")).eval(), build(config(f"demo/{name}_tiny")).eval()
    for weight in pretrained.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    state = {
        key.replace("streams.rgb.", "") if stock_keys else key: value for key, value in pretrained.state_dict().items()
    }
    torch.save({"state_dict": state}, tmp_path / "w.pth")
    load_weights(model, str(tmp_path / "w.pth"), fine_tune=True)
    grey, channels = torch.randn(1, 1, 64, 64), 1 if name == "thermal" else 4
    features = model.extract_feat(grey.expand(1, channels, 64, 64))
    torch.testing.assert_close(features, pretrained.extract_feat(grey.expand(1, 3, 64, 64)), atol=1e-4, rtol=1e-4)
    with pytest.raises(InputError, match="does not fit this model"):
        load_weights(model, str(tmp_path / "w.pth"), fine_tune=False)


def test_load_from_must_fill_the_backbone(tmp_path):
    model = build(config("demo/early_tiny"))
    torch.save({key: value for key, value in model.state_dict().items() if "layer2" not in key}, tmp_path / "w.pth")
    with pytest.raises(InputError, match=r"no fitting weights for .*layer2"):
        load_weights(model, str(tmp_path / "w.pth"), fine_tune=True)


def test_streams_keep_the_names_that_checkpoints_have_and_each_gets_its_own_weights_back():
    cfg = config("demo/middle_tiny", model__streams=[["thermal"], ["rgb", "thermal"], ["thermal"]])
    backbone = build(cfg).backbone
    assert list(backbone.streams) == ["thermal", "rgb+thermal", "thermal'"]
    state = {key: torch.rand(value.shape) for key, value in backbone.state_dict().items()}
    torch.testing.assert_close(backbone.adapt(state), state, rtol=0, atol=0)
