import pytest
import torch
from detectors import batch, build, config
from mmdet.registry import TASK_UTILS
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData
from rig import CLASSES, write_rig

from fusion_heads.cli.main import main
from fusion_heads.config_files import dataset_of, resolve_config
from fusion_heads.errors import InputError
from fusion_heads.models.detectors.preprocessor import ModalityPreprocessor
from fusion_heads.stock.pipelines import fusion_pipeline


def converted(folder, stock, arguments):
    lines = [
        f'_base_ = "mmdet::{stock}.py"',
        "from fusion_heads.stock import to_fusion",
        f"to_fusion(_base_, {arguments})",
    ]
    (folder / "mine.py").write_text("\n".join(lines))
    return resolve_config(folder / "mine.py")


RTMDET, YOLOX = "rtmdet/rtmdet_tiny_8xb32-300e_coco", "yolox/yolox_s_8xb8-300e_coco"


@pytest.mark.parametrize("epochs", [2, 7, 30, 600])
def test_the_switch_and_the_schedule_follow_the_number_of_epochs(tmp_path, epochs):
    rtmdet, yolox = (converted(tmp_path, stock, f"'demo', [['rgb']], epochs={epochs}") for stock in (RTMDET, YOLOX))
    assert 0.5 * epochs <= rtmdet.custom_hooks[1].switch_epoch < epochs == rtmdet.train_cfg.max_epochs
    assert rtmdet.param_scheduler[-1].end == epochs
    phases = [(scheduler.begin, scheduler.end) for scheduler in yolox.param_scheduler]
    assert [begin for begin, _ in phases] + [epochs] == [0] + [end for _, end in phases]
    assert phases[-1][0] == epochs - yolox.custom_hooks[0].num_last_epochs


def test_further_steps_reach_both_training_pipelines_and_no_test(tmp_path):
    cfg = converted(tmp_path, RTMDET, "'msrs', [['thermal']], augment=[dict(type='GainJitter')]")
    for pipeline in (dataset_of(cfg, "train").pipeline, cfg.custom_hooks[1].switch_pipeline):
        assert [step.type for step in pipeline[:3]] == ["LoadModalities", "LoadAnnotations", "GainJitter"]
    assert "GainJitter" not in str(cfg.val_dataloader) + str(cfg.test_dataloader)
    assert (dataset_of(cfg, "val").split, dataset_of(cfg, "test").split) == ("val", "test")


def test_a_choice_between_colour_and_geometry_stays_one_choice():
    flip, invert = dict(type="RandomFlip", prob=1.0), dict(type="Invert")
    choice = dict(type="RandomChoice", transforms=[flip, flip, [flip, invert]])
    (step,) = fusion_pipeline([choice], {"rgb": dict(mean=[0] * 3)})
    registered = dict(type="Registered", transforms=[flip], fill={})
    colour = dict(type="Colour", modality="rgb", transforms=[invert])
    assert step["transforms"] == [registered, registered, [registered, colour]]


@pytest.mark.parametrize(
    ("stock", "arguments", "message"),
    [
        (RTMDET, "'nowhere', [['rgb']]", "'nowhere' is no shipped dataset"),
        (RTMDET, "'demo', [['rgb']], epochs=0", "epochs=0"),
        (RTMDET, "'dota', [['rgb', 'maps']]", "does not make maps"),
        ("mask_rcnn/mask-rcnn_r50_fpn_1x_coco", "'demo', [['rgb']]", "instance masks"),
        ("_base_/models/faster-rcnn_r50_fpn", "'demo', [['rgb']]", "a whole stock config"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_its_cause(tmp_path, stock, arguments, message):
    with pytest.raises(InputError, match=message):
        converted(tmp_path, stock, arguments)


def test_yolox_gets_unnormalised_bgr_and_thermal_at_the_level_of_a_picture(data_root):
    cfg = config("demo/early_yolox")
    data = batch(cfg, "val", count=1)
    raw = data["inputs"][0].float()
    inputs = build(cfg).data_preprocessor(data)["inputs"][0]
    assert inputs[:3].equal(raw[:3])
    torch.testing.assert_close(inputs[3], (raw[3] - 70) / 45 * 57.63 + 114.495)
    assert cfg.model.sensors.rgb.mean == [60, 60, 60]  # the facts about the data are left alone


def test_a_users_own_rig_goes_through_a_stock_pipeline_with_its_padding_in_range(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    assert main(["prepare", str(write_rig(tmp_path / "source", count=8)), "source"]) == 0
    cfg = converted(tmp_path, YOLOX, "'rig', [['rgb'], ['thermal', 'radar']], image_scale=0.2")
    assert cfg.model.classes == CLASSES
    preprocessor = ModalityPreprocessor(cfg.model.sensors, weights_expect=cfg.model.data_preprocessor.weights_expect)
    for split in ("train", "val"):
        thermal = preprocessor(batch(cfg, split, count=1))["inputs"][0, 3]
        assert -100 < thermal.min() < thermal.max() < 500  # 16-bit counts, now about the grey levels of a picture


def test_sixteen_bit_colour_is_standardised_in_the_weights_channel_order():
    sensors = dict(rgb=dict(mean=[1000, 2000, 3000], std=[100, 200, 300], bgr_to_rgb=True, dtype="uint16"))
    expected = dict(mean=[114.495] * 3, std=[57.63] * 3, bgr_to_rgb=False)
    preprocessor = ModalityPreprocessor(sensors, weights_expect=expected)
    assert not preprocessor.sensors["rgb"]["bgr_to_rgb"]
    assert preprocessor.sensor_mean.flatten().tolist() == [3000, 2000, 1000]
    assert preprocessor.sensor_std.flatten().tolist() == [300, 200, 100]


@pytest.mark.parametrize("side", [2, 8, 16])
def test_the_paper_size_gives_a_small_object_positive_anchors(side):
    init_default_scope("mmdet")
    model = config("m3fd/early_r50").model
    generator = TASK_UTILS.build(model.rpn_head.anchor_generator)
    anchors = torch.cat(generator.grid_priors([(128 >> level, 128 >> level) for level in range(2, 7)], device="cpu"))
    truth = InstanceData(bboxes=torch.tensor([[50.0, 50, 50 + side, 50 + side]]), labels=torch.tensor([0]))
    assigned = TASK_UTILS.build(model.train_cfg.rpn.assigner).assign(InstanceData(priors=anchors), truth)
    assert 0 < (assigned.gt_inds > 0).sum() < 200
