import pytest
import torch
from detectors import DEVICES, batch, build, config
from mmdet.registry import MODELS

from fusion_heads.errors import InputError
from fusion_heads.models.engine.checkpoints import load_weights

OPERATORS = ["ConcatMerge", "SumMerge", "GateMerge", "AttentionMerge"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("streams", [2, 3])
@pytest.mark.parametrize("name", OPERATORS)
def test_each_operator_starts_as_the_mean_and_all_of_it_learns(name, streams, device):
    torch.manual_seed(0)
    merge = MODELS.build(dict(type=name, channels=6, streams=streams)).to(device)
    maps = list(torch.randn(streams, 2, 6, 11, 19, device=device))
    torch.testing.assert_close(merge(maps), sum(maps) / streams, rtol=1e-3, atol=1e-3)
    for _ in range(2 * (name != "SumMerge")):
        merge(maps).square().sum().backward()
        torch.optim.SGD(merge.parameters(), lr=1e-3).step()
    assert all(weight.grad.any() for weight in merge.parameters())


def test_attention_gathers_from_the_other_stream_within_a_window():
    torch.manual_seed(0)
    merge = MODELS.build(dict(type="AttentionMerge", channels=6, streams=2, window=4))
    torch.nn.init.normal_(merge.out.weight)
    maps = torch.randn(2, 2, 6, 10, 11, requires_grad=True)
    merge(list(maps))[1, :, 5, 9].sum().backward()
    expected = torch.zeros(2, 2, 10, 11, dtype=torch.bool)
    expected[:, 1, 4:8, 8:] = True
    assert torch.equal(maps.grad.any(dim=2), expected)


@pytest.mark.parametrize("layers", ["fast", "stock"])
@pytest.mark.parametrize("stage", [1, 2, 3])
def test_streams_merged_at_any_stage_start_as_the_detector_they_came_from(data_root, tmp_path, stage, layers):
    options = dict(model__layers=layers, model__precision="fp32")
    single = build(config("demo/rgb_tiny", **options)).eval()
    torch.save(single.state_dict(), tmp_path / "rgb.pth")
    cfg = config("demo/rgb_tiny", model__streams=[["rgb"]] * 3, model__merge_stage=stage, **options)
    fused = build(cfg).eval()
    load_weights(fused, str(tmp_path / "rgb.pth"), fine_tune=True)
    data = fused.data_preprocessor(batch(cfg), True)
    torch.testing.assert_close(fused.backbone(data["inputs"]), single.backbone(data["inputs"]), rtol=1e-4, atol=1e-4)
    assert sum(key.endswith("layer3.0.conv1.weight") for key in fused.state_dict()) == (3 if stage == 3 else 1)
    fused.parse_losses(fused.train()(**data, mode="loss"))[0].backward()
    assert all(weight.grad is not None for weight in fused.parameters())


def test_a_stage_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="from 1 to 3"):
        build(config("demo/middle_tiny", model__merge_stage=4))


def test_a_users_operator_is_a_registered_module(data_root):
    class Brightest(torch.nn.Module):
        def __init__(self, channels, streams):
            super().__init__()

        def forward(self, features):
            return torch.stack(features).amax(dim=0)

    MODELS.register_module(module=Brightest, force=True)
    cfg = config("demo/middle_tiny", model__merge=dict(type="Brightest"))
    model = build(cfg)
    assert [type(merge) for merge in model.backbone.merges] == [Brightest] * 2
    assert model(**model.data_preprocessor(batch(cfg), True), mode="loss")["loss_cls"].isfinite()


def test_an_operator_of_any_class_is_told_which_streams_are_identical():
    class Listener(torch.nn.Module):
        def __init__(self, channels, streams):
            super().__init__()

        def break_symmetry(self, identical_streams):
            self.identical_streams = identical_streams

    MODELS.register_module(module=Listener, force=True)
    streams = [["thermal"], ["rgb", "thermal"], ["thermal"]]
    backbone = build(config("demo/middle_tiny", model__merge=dict(type="Listener"), model__streams=streams)).backbone
    assert backbone.merges[0].identical_streams == [0, 2]


def test_a_new_stream_starts_ignored_when_new_channels_are_zero():
    rgb, middle = (build(config(f"isaid1500/{name}_r18", model__backbone__init_cfg=None)) for name in ("rgb", "middle"))
    middle.backbone.load_state_dict(middle.backbone.adapt(rgb.backbone.state_dict()))
    inputs = torch.randn(1, 18, 64, 64)
    torch.testing.assert_close(middle.eval().backbone(inputs), rgb.eval().backbone(inputs[:, :3]))


def test_copies_of_one_stream_learn_different_things(data_root):
    cfg = config("demo/middle_tiny", model__streams=[["thermal"]] * 2)
    model = build(cfg)
    model.parse_losses(model(**model.data_preprocessor(batch(cfg), True), mode="loss"))[0].backward()
    first, second = (stream.conv1.weight.grad.flatten() for stream in model.backbone.streams.values())
    assert torch.cosine_similarity(first, second, dim=0) < 0.99
