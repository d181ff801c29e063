"""Folders as Roboflow, Ultralytics and others export them, with a card that only says where the second sensor is."""

import hashlib

import numpy as np
import pytest
import yaml
from small_source import HEIGHT, WIDTH, names

from fusion_heads.data.io.pairing import pair_inputs
from fusion_heads.data.prepare.exports import load_card_for
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.errors import InputError

SPLITS = {"train": ["a", "b"], "val": ["c"]}
BOX = "1 0.5 0.5 0.25 0.25\n"


def picture(name, *channels):
    return np.random.default_rng(list(name.encode())).integers(0, 256, (HEIGHT, WIDTH, *channels), np.uint8)


def renamed(name, copy=0):
    return f"{name}_png.rf.{hashlib.md5(f'{name}{copy}'.encode()).hexdigest()}"


def export(small, images, labels, folders=("train", "val"), rename=str, **data):
    """`images` and `labels` are folders, with `{}` for each split's own part."""
    for folder, frames in zip(folders, SPLITS.values(), strict=True):
        for name in frames:
            small.put(f"{images.format(folder)}/{rename(name)}.jpg", picture(name, 3))
            small.put(f"{labels.format(folder)}/{rename(name)}.txt", BOX)
            small.put(f"thermal/{name}.png", picture(name))
    if data:
        small.put("data.yaml", yaml.safe_dump({"names": ["person", "car"]} | data))


def roboflow(small):
    paths = {"train": "../train/images", "val": "../valid/images", "test": "../test/images"}
    export(small, "{}/images", "{}/labels", ("train", "valid"), renamed, **paths)


def prepared(small, **card):
    small.card_path.write_text(yaml.safe_dump({"modalities": {"thermal": "thermal/{name}"}} | card, sort_keys=False))
    card = load_card_for(str(small.card_path), small.root, say=small.said.append)
    return prepare(card, small.root, small.out, small.said.append)


def assert_whole(splits):
    assert {split: names(manifest) for split, manifest in splits.items()} == SPLITS
    for manifest in splits.values():
        assert manifest.classes == ["person", "car"]
        assert [(name, own["channels"]) for name, own in manifest.modalities.items()] == [("rgb", 3), ("thermal", 1)]
        assert [row["category_id"] for row in manifest.coco["annotations"]] == [2] * len(manifest.images)
        for image in manifest.images:
            assert (manifest.read(image, "thermal")[..., 0] == picture(image["name"])).all()


def test_roboflows_renamed_files_pair_with_the_second_sensors(small):
    roboflow(small)
    small.put("thermal/never labelled.png", picture("other"))
    assert_whole(prepared(small))


@pytest.mark.parametrize(
    ("images", "labels", "folders", "data"),
    [
        ("images/{}", "labels/{}", ("train", "val"), dict(path="/home/me/set", train="images/train", val="images/val")),
        ("images/{}", "labels/{}", ("t2017", "v2017"), dict(train=["images/t2017"], val="C:\\set\\images\\v2017")),
        ("{}/images", "{}/labels", ("one", "two"), dict(train="one", val="two", test="two")),
        ("{}", "{}", ("train", "val"), dict(train="train", val="val", names={0: "person", 1: "car"})),
        ("images", "labels", ("", ""), dict(train="train.txt", val="val.txt")),
    ],
)
def test_the_splits_are_those_of_data_yaml(small, images, labels, folders, data):
    export(small, images, labels, folders, **data)
    for split, frames in SPLITS.items():
        small.put(f"{split}.txt", "".join(f"./images/{name}.jpg\n" for name in frames))
    assert_whole(prepared(small))


def test_a_lone_exported_folder_may_hold_the_second_sensor_too(small):
    export(small, "train/images", "train/labels", train="../train/images", val="../valid/images")
    (small.root / "thermal").rename(small.root / "train/thermal")
    splits = prepared(small, modalities={"thermal": {"folder": "thermal"}})
    assert names(splits["train"]) == ["a", "b", "c"]


def test_classes_txt_serves_where_there_is_no_data_yaml(small):
    export(small, "images/{}", "labels/{}")
    small.put("classes.txt", "\ufeffperson\r\ncar\r\n")
    assert_whole(prepared(small))


def test_a_card_with_its_own_patterns_may_leave_out_the_classes(small):
    export(small, "{}/colour", "{}/boxes")
    modalities = {"rgb": {"folder": "colour"}, "thermal": "thermal/{name}"}
    with pytest.raises(InputError, match=r"add the missing key 'classes'.* no data\.yaml"):
        prepared(small, modalities=modalities, labels="boxes")
    small.put("train/boxes/classes.txt", "person\ncar\n")
    assert_whole(prepared(small, modalities=modalities, labels="boxes"))


def test_roboflows_coco_export_gives_its_categories_less_the_placeholder(small):
    export(small, "{}", "unused", ("train", "valid"), renamed)
    categories = [{"id": 0, "name": "things"}]
    categories += [{"id": id, "name": name, "supercategory": "things"} for id, name in ((1, "person"), (2, "car"))]
    for folder, frames in zip(("train", "valid"), SPLITS.values(), strict=True):
        images = [{"id": id, "file_name": f"{renamed(name)}.jpg"} for id, name in enumerate(frames)]
        rows = [{"image_id": image["id"], "category_id": 2, "bbox": [8, 8, 20, 10]} for image in images]
        small.put(f"{folder}/_annotations.coco.json", {"categories": categories, "images": images, "annotations": rows})
    assert_whole(prepared(small))


def test_the_card_may_name_the_exported_images_with_or_without_their_files(small):
    roboflow(small)
    assert_whole(prepared(small, modalities={"rgb": {"folder": "images"}, "thermal": "thermal/{name}"}))
    assert_whole(prepared(small, modalities={"thermal": "thermal/{name}", "rgb": None}))
    with pytest.raises(InputError, match="need a name"):
        prepared(small, modalities={"rgb": "thermal/{name}"})


def test_grey_that_is_stored_as_colour_is_one_channel(small):
    roboflow(small)
    for name in "abc":
        small.put(f"thermal/{name}.png", np.dstack([picture(name)] * 3))
    assert_whole(prepared(small))


def test_roboflows_dashes_stand_for_spaces_and_dots(small):
    roboflow(small)
    small.put(f"train/images/{renamed('shot-1-5-')}.jpg", picture("d", 3))
    small.put("thermal/shot (1.5).png", picture("d"))
    assert prepared(small)["train"].images[-1]["files"]["thermal"] == "thermal/shot (1.5).png"


def test_augmented_copies_are_not_paired_with_the_unchanged_second_sensor(small):
    roboflow(small)
    small.put(f"train/images/{renamed('a', copy=1)}.jpg", picture("a", 3)[:, ::-1])
    small.put(f"train/labels/{renamed('a', copy=1)}.txt", BOX)
    with pytest.raises(InputError, match="Export a version with no augmentation"):
        prepared(small)


def test_one_file_is_not_paired_with_frames_of_two_splits(small):
    roboflow(small)
    small.put(f"valid/images/{renamed('a', copy=1)}.jpg", picture("another a", 3))
    with pytest.raises(InputError, match=r"thermal/a\.png: fits both train/.* and valid/"):
        prepared(small)
    assert not small.out.exists()


def test_predict_pairs_one_exported_split_with_the_second_sensors_whole_folder(small):
    roboflow(small)
    frames = pair_inputs({"thermal": small.root / "thermal", "rgb": small.root / "valid/images"})
    assert {name: files["thermal"].name for name, files in frames.items()} == {"c": "c.png"}


def test_a_folder_that_is_no_export_asks_for_the_labels(small):
    export(small, "colour", "boxes")
    with pytest.raises(InputError, match="add the missing key 'labels'"):
        prepared(small)
