"""The dataset and the preprocessor."""

import cv2
import numpy as np
import pytest
import torch
from detectors import batch, build, config
from mmdet.structures import DetDataSample
from trees import write_kaist

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.dataset import ManifestDataset
from fusion_heads.models.detectors.preprocessor import ModalityPreprocessor


def test_kaists_ignore_regions_reach_the_model_as_such(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path))
    write_kaist(tmp_path / "source")
    rows = prepare(load_card("kaist"), tmp_path / "source", tmp_path / "kaist")["train"].coco["annotations"]
    samples = batch(config("kaist/early_r50"), count=4)["data_samples"]
    ignored = sum(row["iscrowd"] for row in rows)
    assert sum(len(sample.ignored_instances) for sample in samples) == ignored > 0
    assert sum(len(sample.gt_instances) for sample in samples) == len(rows) - ignored


def test_modalities_are_picked_by_name_and_have_their_own_order_and_statistics():
    sensors = dict(thermal=dict(mean=[10], std=[2]), rgb=dict(mean=[1, 2, 3], std=[1, 1, 10], bgr_to_rgb=True))
    pixel = torch.tensor([103, 52, 31, 99, 20], dtype=torch.uint8)  # blue, green, red, depth, thermal
    sample = DetDataSample(metainfo=dict(channels=dict(rgb=3, depth=1, thermal=1)))
    data = {"inputs": [pixel.view(5, 1, 1).expand(5, 30, 40)], "data_samples": [sample]}
    inputs = ModalityPreprocessor(sensors)(data)["inputs"]
    assert inputs.shape == (1, 4, 32, 64)
    assert inputs[0, :, 0, 0].tolist() == [5, 30, 50, 10]
    assert not inputs[0, :, 30:].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            dict(model__sensors__thermal=dict(mean=[1, 1], std=[1, 1])),
            r"sensors\.thermal has .* 2 channel.* data has 1",
        ),
        (dict(model__sensors__thermal__std=[0]), "positive std"),
        (dict(model__streams=[["depth"]]), r"uses 'depth'\. Add it to model\.sensors"),
        (dict(model__streams=["rgb"]), "list of lists"),
        (dict(train_dataloader__dataset__modalities=["rgb"]), "the data has only rgb"),
        (dict(train_dataloader__dataset__name="other"), "fusion-heads prepare other"),
    ],
)
def test_a_config_that_does_not_fit_the_data_is_refused(data_root, options, message):
    cfg = config("demo/early_tiny", **options)
    with pytest.raises(InputError, match=message):
        build(cfg).data_preprocessor(batch(cfg))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "cannot be decoded"),
        (lambda path: cv2.imwrite(str(path), np.zeros((9, 9), np.uint8)), "is 9x9"),
    ],
)
def test_a_partner_spoiled_after_prepare_stops_the_run_before_it_starts(source, tmp_path, spoil, message):
    prepare(load_card("demo"), source, tmp_path)
    spoil(source / "train/ir/00007N.png")
    with pytest.raises(InputError, match=rf"ir/00007N\.png: {message}"):
        ManifestDataset("demo", "train", str(tmp_path))


def test_frames_without_objects_are_left_out_of_training_on_request(source, tmp_path):
    next((source / "train/labels").iterdir()).write_text("")
    prepare(load_card("demo"), source, tmp_path / "demo", say=len)
    dataset = dict(name="demo", split="train", data_root=str(tmp_path / "demo"))
    assert len(ManifestDataset(**dataset)) == 8
    assert len(ManifestDataset(**dataset, filter_cfg=dict(filter_empty_gt=True))) == 7
