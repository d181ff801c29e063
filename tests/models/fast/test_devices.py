"""What a CPU can show about the CUDA path."""

from collections import Counter

import pytest
import torch
from detectors import DEVICES, batch, build, config
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from fusion_heads.models.engine import precision
from fusion_heads.models.fast import nms
from fusion_heads.models.fast.detector import FastFasterRCNN
from fusion_heads.models.fast.pyramid import Pyramid
from fusion_heads.models.fast.targets import Truth

pytestmark = pytest.mark.usefixtures("data_root")
aten = torch.ops.aten
RECENT_TORCH = pytest.mark.skipif(torch.__version__ < "2.6", reason="on a CPU, this torch lacks fp16 and the bf16 test")
SIXTEEN_BITS = ["bf16", pytest.param("fp16", marks=RECENT_TORCH)]


class Waits(TorchDispatchMode):
    """Counts the operators that make the host wait for a GPU: scalar reads and shapes that depend on data."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        waits = bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags))
        if function in (aten.index.Tensor, aten.index_put_.default):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if (waits and kwargs.get("output_size") is None) or "nms" in str(function):
            self.counts[str(function)] += 1
        return function(*args, **kwargs)


def waits(layers, images, mode):
    cfg = config("demo/middle_tiny", model__layers=layers, model__precision="fp32")
    model, data = build(cfg).train(mode == "loss"), batch(cfg, count=images)
    with Waits() as seen:
        output = model(**model.data_preprocessor(data, mode == "loss"), mode=mode)
        if mode == "loss":
            model.parse_losses(output)[0].backward()
    return seen.counts


@pytest.mark.parametrize("mode", ["loss", "predict"])
def test_the_host_waits_a_few_times_a_batch_and_never_once_an_image(mode, monkeypatch):
    monkeypatch.setattr(nms, "by_library", nms.by_iteration)  # as on a GPU
    two, eight, stock = waits("fast", 2, mode), waits("fast", 8, mode), waits("stock", 8, mode)
    # NMS checks for its fixed point every eight rounds, so its count follows the longest chain of overlaps.
    assert max(two.pop("aten.equal.default"), eight.pop("aten.equal.default")) <= 4
    assert two == eight
    assert 0 < eight.total() <= 7
    assert stock.total() >= 4 * 8


class NoDefaultDevice(TorchFunctionMode):
    """Refuses to make a tensor unless its device is taken from another."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.arange, torch.zeros, torch.ones, torch.empty, torch.full, torch.rand, torch.eye):
            assert isinstance(kwargs.get("device"), torch.device), f"{function.__name__} does not name its device"
        return function(*args, **kwargs)


@pytest.mark.parametrize("merge", ["ConcatMerge", "GateMerge", "AttentionMerge"])
def test_no_tensor_is_made_on_a_fixed_device(merge):
    cfg = config("demo/middle_tiny", model__merge=dict(type=merge))
    model = build(cfg)
    data = model.data_preprocessor(batch(cfg), True)
    with NoDefaultDevice():
        assert model(**data, mode="loss")["loss_cls"].isfinite()
        assert len(model.eval()(**data, mode="predict")) == 2


def test_the_rpn_loss_runs_on_a_device_that_holds_no_data():
    """On `meta` a scalar read, a shape that depends on data, or a stray CPU tensor is an error."""
    cfg = config("demo/middle_tiny", model__precision="fp32")
    model = build(cfg)
    data = model.data_preprocessor(batch(cfg), True)
    model.to("meta")
    samples = [sample.to("meta") for sample in data["data_samples"]]
    pyramid = Pyramid(model.extract_feat(data["inputs"].to("meta")), torch.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *args, **kwargs: torch.enable_grad())
        losses = model.rpn_head.batch_loss(pyramid, samples, Truth.of(samples))
    sum(losses.values()).backward()
    assert model.rpn_head.rpn_conv.weight.grad.is_meta


def tiny_detector(device, fp32_neck):
    """Under autocast a GPU's GroupNorm returns fp32, and a CPU's 16 bits."""
    cfg = config("demo/early_tiny", model__precision="fp32")
    model = build(cfg).to(device)
    if fp32_neck:
        model.neck.register_forward_hook(lambda module, args, levels: tuple(level.float() for level in levels))
    return model, model.data_preprocessor(batch(cfg), True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", SIXTEEN_BITS)
@pytest.mark.parametrize("fp32_neck", [False, True])
def test_losses_in_16_bits_are_within_one_rounding_of_those_in_fp32(name, fp32_neck, device, monkeypatch):
    """On the same proposals. Rounding reorders them, and another sample of RoIs has another loss."""
    model, data = tiny_detector(device, fp32_neck)
    proposals, propose = [], model.rpn_head.propose

    def first_proposals(*arguments):
        proposals.append(propose(*arguments))
        return proposals[0]

    monkeypatch.setattr(model.rpn_head, "propose", first_proposals)
    losses = {}
    for model.precision in ("fp32", name):
        torch.manual_seed(0)
        losses[model.precision] = {key: value for key, value in model(**data, mode="loss").items() if key != "acc"}
    tolerance = torch.finfo(precision.DTYPES[name]).eps / 4  # a loss is a mean, in which roundings mostly cancel
    torch.testing.assert_close(losses[name], losses["fp32"], rtol=tolerance, atol=0)  # dtypes too
    sum(losses[name].values()).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", SIXTEEN_BITS)
@pytest.mark.parametrize("fp32_neck", [False, True])
def test_in_16_bits_boxes_and_scores_stay_in_fp32(name, fp32_neck, device):
    model, data = tiny_detector(device, fp32_neck)
    model.precision = name
    hidden = []
    model.roi_head.bbox_head.shared_fcs[0].register_forward_hook(lambda module, args, out: hidden.append(out.dtype))
    with torch.no_grad():
        predictions = model.eval()(**data, mode="predict")[0].pred_instances
    assert hidden == [precision.DTYPES[name]]
    assert {predictions[key].dtype for key in ("bboxes", "scores", "posteriors", "variances")} == {torch.float32}
    assert (predictions.scores != predictions.scores.to(precision.DTYPES[name]).float()).any()


@pytest.mark.parametrize(("major", "expected"), [(6, "fp32"), (7, "fp16"), (8, "bf16"), (9, "bf16")])
def test_auto_follows_the_gpu(major, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    assert precision._native.__wrapped__(torch.device("cuda")) == expected


@RECENT_TORCH
@pytest.mark.parametrize(
    ("in_hardware", "torch_uses", "onednn_limit", "expected"),
    [
        (True, "AVX512", "", "bf16"),
        (True, "AVX512", "AVX512_CORE_BF16", "bf16"),
        (False, "AVX512", "", "fp32"),
        (True, "DEFAULT", "", "fp32"),
        (True, "AVX512", "SSE41", "fp32"),
        (True, "AVX512", "avx512_core", "fp32"),
    ],
)
def test_auto_picks_bf16_on_a_cpu_only_where_it_is_not_emulated(
    in_hardware, torch_uses, onednn_limit, expected, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: in_hardware)  # fails if torch drops it
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: torch_uses)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", onednn_limit)
    monkeypatch.delenv("DNNL_MAX_CPU_ISA", raising=False)
    assert precision._native.__wrapped__(torch.device("cpu")) == expected


@pytest.mark.parametrize(
    "options",
    [
        dict(
            model__roi_head__bbox_head__loss_bbox=dict(type="GIoULoss"),
            model__roi_head__bbox_head__reg_decoded_bbox=True,
        ),
        dict(model__train_cfg__rcnn__sampler__neg_pos_ub=3),
        dict(model__test_cfg__rcnn__nms__class_agnostic=True),
        dict(model__rpn_head__num_convs=2),
    ],
)
def test_settings_that_the_fast_heads_do_not_cover_get_the_stock_heads(options):
    cfg = config("demo/early_tiny", **options)
    model = build(cfg)
    assert not isinstance(model, FastFasterRCNN)
    assert model(**model.data_preprocessor(batch(cfg), True), mode="loss")["loss_bbox"].isfinite()
