import cv2
import numpy as np
import pytest
import yaml
from rig import CARD, write_rig

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.errors import InputError


def prepared(card, out, **changes):
    card.write_text(yaml.safe_dump(CARD | changes, sort_keys=False))
    return prepare(load_card(str(card)), card.parent, out)


@pytest.fixture
def card(tmp_path):
    return write_rig(tmp_path / "mön rig")


def test_yolo_voc_and_coco_labels_give_the_same_manifests(card, tmp_path):
    yolo = prepared(card, tmp_path / "yolo")
    assert {split: len(manifest.images) for split, manifest in yolo.items()} == {"train": 8, "val": 2, "test": 2}
    for labels in ("voc/{name}", "coco.json"):
        for split, manifest in prepared(card, tmp_path / "other", labels=labels).items():
            assert manifest.pixels_digest() == yolo[split].pixels_digest()
            for got, wanted in zip(manifest.coco["annotations"], yolo[split].coco["annotations"], strict=True):
                assert got["category_id"] == wanted["category_id"]
                assert got["bbox"] == pytest.approx(wanted["bbox"], abs=0.002)


def test_statistics_are_those_of_the_training_frames(card, tmp_path):
    train = prepared(card, tmp_path / "out")["train"]
    assert [modality["dtype"] for modality in train.modalities.values()] == ["uint8", "uint16", "float32"]
    for name, measured in train.coco["info"]["statistics"].items():
        pixels = np.stack([train.read(image, name) for image in train.images]).astype(float)
        assert measured["mean"] == pytest.approx(pixels.mean(axis=(0, 1, 2)), rel=1e-5)
        assert measured["std"] == pytest.approx(pixels.std(axis=(0, 1, 2)), rel=1e-5)


def test_a_cut_file_is_found_outside_the_decoded_sample(card, tmp_path, monkeypatch):
    monkeypatch.setattr("fusion_heads.data.prepare.pipeline.statistics", lambda manifest: {})
    path = card.parent / "frames/scène 07.PNG"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"scène 07\.PNG: cannot be decoded"):
        prepared(card, tmp_path / "out")


def test_files_of_one_size_that_differ_anywhere_do_not_overlap(card, tmp_path):
    for number, path in enumerate(sorted(card.parent.glob("frames/*.PNG"))):
        image = np.zeros((96, 128, 3), np.uint8)
        image[0, 0] = number
        cv2.imencode(".bmp", image)[1].tofile(path)
    assert len(prepared(card, tmp_path / "out", modalities={"rgb": {"files": "frames/{name}.png", "channels": 3}})) == 3


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<annotation><object>", "broken XML"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "rig.yaml">]><annotation>&e;</annotation>', "DOCTYPE"),
        ("<annotations/>", "not the <annotation>"),
        (
            "<annotation><size><width>64</width><height>48</height></size></annotation>",
            "64x48, but the frame is 128x96",
        ),
        ("<annotation><object><name>kite</name></object></annotation>", "object 1: expected a <bndbox>"),
        (
            "<annotation><object><name>ufo</name><bndbox><x>1</x><y>1</y><w>5</w><h>5</h></bndbox></object></annotation>",
            "unknown class 'ufo'",
        ),
    ],
)
def test_bad_xml_is_named_and_nothing_is_written(card, tmp_path, xml, message):
    (card.parent / "voc/scène 03.xml").write_text(xml)
    with pytest.raises(InputError, match=rf"03\.xml.*{message}"):
        prepared(card, tmp_path / "out", labels="voc/{name}.xml")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(labels="../secret/{name}.txt"), "inside the source"),
        (dict(labels="/etc/{name}"), "inside the source"),
        (dict(labels="yolo/{frame}.txt"), "must name a frame"),
        (dict(labels="nowhere/{name}.txt"), "has no labels at nowhere"),
        (dict(classes=["a", "A"]), "different names"),
        (dict(classes=[False]), "quotes"),
        (dict(modalities={"a b": {"folder": "x", "channels": 1}}), "letters, digits"),
        (dict(modalities={"ir": {"folder": "x", "channels": "one"}}), "channels: expected a valid integer"),
        (dict(splits={"training": {}}), "unknown key 'training'"),
        (dict(splits={"train": {}, "val": {}}), "must not overlap"),
        (dict(video="("), "regular expression"),
    ],
)
def test_a_mistake_in_the_card_is_named(card, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        prepared(card, tmp_path / "out", **changes)
