"""An exported file gives what `Predictor` gives, or does not appear."""

import json

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from detectors import CONFIGS, build, config

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.models.backbones.merge import SumMerge
from fusion_heads.models.engine.inputs import config_inputs
from fusion_heads.models.export import export
from fusion_heads.models.predictor import Predictor

RESIZE = dict(type="Resize", scale=(160, 128), keep_ratio=True)
PAD = dict(type="Pad", size=(176, 160), pad_val=dict(img=(114, 114, 114)))
NMS = dict(type="nms", iou_threshold=0.5)
ONE_STAGE = dict(rpn_head=None, roi_head=None, train_cfg=None)
ONE_STAGE["test_cfg"] = dict(_delete_=True, nms_pre=200, min_bbox_size=0, score_thr=0.01, nms=NMS, max_per_img=30)
HEAD = dict(in_channels=32, feat_channels=32, stacked_convs=1)
ANCHORS = dict(type="AnchorGenerator", scales=[3], ratios=[0.5, 2], strides=[8, 16])
RETINANET = dict(ONE_STAGE, detector="RetinaNet", bbox_head=dict(HEAD, type="RetinaHead", anchor_generator=ANCHORS))
RTMDET_HEAD = dict(
    HEAD,
    type="RTMDetSepBNHead",
    with_objectness=False,
    exp_on_reg=True,
    anchor_generator=dict(type="MlvlPointGenerator", offset=0, strides=[8, 16]),
    bbox_coder=dict(type="DistancePointBBoxCoder"),
    loss_cls=dict(type="QualityFocalLoss", use_sigmoid=True),
)
RTMDET = dict(ONE_STAGE, detector="RTMDet", bbox_head=RTMDET_HEAD)


def trained(folder, strategy, steps=(RESIZE,), formats=None, tiling=None, fill=None, **model):
    """A config, and a checkpoint whose random weights are large enough for every layer to matter."""
    geometry = dict(type="Registered", transforms=steps, fill=fill)
    pipeline = [dict(type="LoadModalities"), geometry, dict(type="PackModalities")]
    cfg = config(f"demo/{strategy}_tiny", test_dataloader__dataset__pipeline=pipeline, model=model)
    cfg.model.precision = "fp32"
    detector = build(cfg)
    for weight in detector.parameters():
        if weight.ndim > 1 and weight.std() < 0.02:
            torch.nn.init.normal_(weight, std=0.03)
    inputs = config_inputs(cfg, "test")
    inputs.formats, inputs.tiling = formats or {}, tiling or {}
    torch.save(
        {"state_dict": detector.state_dict(), "meta": {"fusion_heads_inputs": inputs.stored()}}, folder / "a.pth"
    )
    return cfg, folder / "a.pth"


def frame(scenes, rgb=(231, 147), thermal=(231, 147)):
    return {
        "rgb": cv2.resize(cv2.imread(str(scenes / "test/vi/00000D.png")), rgb)[..., ::-1],
        "thermal": cv2.resize(cv2.imread(str(scenes / "test/ir/00000D.png"), 0), thermal)[..., None],
    }


def run(path, arrays):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    outputs = session.run(None, {own.name: arrays[own.name][None] for own in session.get_inputs()})
    return dict(zip((own.name for own in session.get_outputs()), outputs, strict=True))


def assert_same(outputs, detections, tolerance=1e-3):
    assert len(outputs["scores"]) == len(detections) > 10
    distances = np.abs(outputs["boxes"][:, None] - detections.boxes).max(axis=2)
    partners = (distances + (outputs["labels"][:, None] != detections.labels)).argmin(axis=1)
    for name, values in outputs.items():
        np.testing.assert_allclose(values, getattr(detections, name)[partners], rtol=tolerance, atol=10 * tolerance)


@pytest.mark.parametrize(
    ("strategy", "steps", "model"),
    [
        (
            "middle",
            [RESIZE],
            dict(merge=dict(type="AttentionMerge"), roi_head=dict(bbox_head=dict(reg_class_agnostic=False))),
        ),
        ("middle", [], dict(RETINANET, merge=dict(type="GateMerge"), merge_stage=2)),
        ("early", [RESIZE, PAD], dict(RTMDET, fill=dict(thermal=[23.1]))),
    ],
)
def test_the_file_detects_what_the_model_detects_at_other_sizes(strategy, steps, model, scenes, tmp_path):
    cfg, checkpoint = trained(tmp_path, strategy, steps, **model)
    export(cfg, checkpoint, tmp_path / "a.onnx")
    predictor = Predictor(cfg, checkpoint, "cpu")
    for size in [(231, 147), (101, 110)]:
        arrays = frame(scenes, size, size)
        outputs = run(tmp_path / "a.onnx", arrays)
        assert list(outputs) == ["boxes", "scores", "labels"]
        assert_same(outputs, predictor(**arrays))
    with pytest.raises(Exception, match="Concat"):
        run(tmp_path / "a.onnx", frame(scenes, thermal=(462, 294)))


def test_a_registered_16_bit_sensor_is_taken_as_the_camera_gives_it(scenes, tmp_path):
    matrix = [[0.45, 0.02, 9], [-0.01, 0.44, 4], [2e-5, -1e-5, 1]]
    registration = {"frame": [231, 147], "matrices": {"481x301": matrix}}
    formats = {"thermal": {"channels": 1, "dtype": "uint16", "registration": registration}}
    sensors = dict(thermal=dict(mean=[20000], std=[9000], dtype="uint16"))
    cfg, checkpoint = trained(tmp_path, "early", [RESIZE, PAD], formats=formats, sensors=sensors, **RETINANET)
    export(cfg, checkpoint, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    inputs = [(own.name, own.type, own.shape) for own in session.get_inputs()]
    assert inputs == [("rgb", "tensor(uint8)", [1, 147, 231, 3]), ("thermal", "tensor(uint16)", [1, 301, 481, 1])]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"])["1"] == cfg.model.classes[0]
    arrays = frame(scenes, thermal=(481, 301))
    arrays["thermal"] = arrays["thermal"].astype(np.uint16) * 200
    assert_same(run(tmp_path / "a.onnx", arrays), Predictor(cfg, checkpoint, "cpu")(**arrays), 1e-2)


def test_late_fusion_exports_each_member_with_its_own_inputs_and_posteriors(scenes, tmp_path):
    cfg, checkpoint = trained(tmp_path, "late")
    cfg.dump(tmp_path / "late.py")
    command = ["export", str(tmp_path / "late.py"), str(checkpoint), "--posteriors", "--out", str(tmp_path / "a.onnx")]
    assert main(command) == 0
    assert sorted(path.name for path in tmp_path.glob("*.onnx")) == ["a.rgb.onnx", "a.thermal.onnx"]
    torch.save(Predictor(cfg, checkpoint, "cpu").model.members["thermal"].state_dict(), tmp_path / "thermal.pth")
    alone = config("demo/thermal_tiny", test_dataloader=cfg.test_dataloader, model__precision="fp32")
    arrays = {"thermal": frame(scenes)["thermal"]}
    outputs = run(tmp_path / "a.thermal.onnx", arrays)
    assert list(outputs)[3:] == ["posteriors", "variances"]
    assert_same(outputs, Predictor(alone, tmp_path / "thermal.pth", "cpu")(**arrays))


def test_a_model_of_tiles_takes_one_tile_and_may_find_nothing(scenes, tmp_path):
    test_cfg = dict(rcnn=dict(score_thr=1.0))
    cfg, checkpoint = trained(tmp_path, "rgb", tiling={"size": 96, "overlap": 16}, test_cfg=test_cfg)
    export(cfg, checkpoint, tmp_path / "a.onnx")
    assert run(tmp_path / "a.onnx", frame(scenes, rgb=(96, 96)))["boxes"].shape == (0, 4)
    with pytest.raises(Exception, match="Expected: 96"):
        run(tmp_path / "a.onnx", frame(scenes))


def test_a_layer_that_keeps_the_traced_size_fails_the_check_and_no_member_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(SumMerge, "forward", lambda _, maps: maps[int(maps[0].shape[3]) % 3 - 1])
    members = dict(thermal=dict(streams=[["rgb"], ["thermal"]], merge=dict(type="SumMerge")))
    cfg, checkpoint = trained(tmp_path, "late", members=members, **RETINANET)
    with pytest.raises(InputError, match=r"only \d+ of 30 detections are the model's"):
        export(cfg, checkpoint, tmp_path / "a.onnx")
    assert list(tmp_path.iterdir()) == [checkpoint]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (dict(RETINANET, detector="FCOS", bbox_head=dict(HEAD, type="FCOSHead")), "detector, FCOS, cannot"),
        (dict(test_cfg=dict(rcnn=dict(nms=dict(type="soft_nms")))), "soft_nms"),
        (dict(steps=[dict(RESIZE, interpolation="bicubic")]), "Resize cannot"),
        (dict(tiling={"size": 96, "overlap": None}), "resized"),
    ],
)
def test_what_cannot_be_exported_is_named_and_nothing_is_written(settings, cause, tmp_path):
    cfg, checkpoint = trained(tmp_path, "rgb", **settings)
    with pytest.raises(InputError, match=cause):
        export(cfg, checkpoint, tmp_path / "a.onnx")
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_another_tools_file_is_not_replaced(tmp_path, capsys):
    _, checkpoint = trained(tmp_path, "rgb", steps=[])
    (tmp_path / "a.onnx").write_bytes(b"theirs")
    options = ["--cfg-options", "allow_changed=scale", "--out", str(tmp_path / "a.onnx")]
    assert main(["export", str(CONFIGS / "demo/rgb_tiny.py"), str(checkpoint), *options]) == 1
    assert "was not written by this command" in capsys.readouterr().err
    assert (tmp_path / "a.onnx").read_bytes() == b"theirs"
