import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image
from small_source import YOLO_LINE, boxes, coco_labels, tags, voc_labels

from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError

GREY = np.full((48, 64), 9, np.uint8)
STACKED = {"rgb": {"folder": "rgb", "channels": 3}, "thermal": {"folder": "rgb", "channels": 1}}


def first_pixels(manifest):
    return {name: manifest.read(manifest.images[0], name)[0, 0].tolist() for name in manifest.modalities}


@pytest.mark.parametrize("ids", [[90, 0], ["night", "day"]])
def test_a_coco_files_image_ids_are_kept(small, ids):
    small.add_frames("test", ["a", "b"], labels=None)
    small.put("test.json", coco_labels(dict(zip(ids, ["b.png", "a.png"], strict=True)), [[8, 8, 9, 9]]))
    test = small.prepare(labels="{split}.json")["test"]
    assert list(test.names.frames.items()) == [(ids[1], "a"), (ids[0], "b")]
    assert test.coco["annotations"][0]["image_id"] == ids[0]


def test_coco_files_whose_ids_clash_are_numbered_from_1(small):
    small.add_frames("test", ["a", "b"], labels=None)
    for name in "ab":
        small.put(f"test/{name}.json", coco_labels({0: f"{name}.png"}))
    assert small.prepare(labels=["{split}/a.json", "{split}/b.json"])["test"].names.frames == {1: "a", 2: "b"}


def test_other_spellings_are_one_class(small):
    small.add_frames("test", ["a"], labels=None)
    small.put("test/labels/a.xml", voc_labels(tags("bndbox", x=8, y=8, w=9, h=9)).replace("person", "Pesron"))
    test = small.prepare(classes=["car", "person"], spellings={"person": ["pesron"]})["test"]
    assert [row["category_id"] for row in test.coco["annotations"]] == [2]


@pytest.mark.parametrize("tiling", [None, Tiling(32)])
def test_modalities_in_one_file_take_its_bands_in_order(small, tiling):
    small.add_frames("test", ["a"])
    small.put("test/rgb/a.png", np.full((48, 64, 4), [1, 2, 3, 4], np.uint8))
    assert first_pixels(small.prepare(modalities=STACKED, tiling=tiling)["test"]) == {"rgb": [3, 2, 1], "thermal": [4]}


def test_bands_can_be_chosen(small):
    small.add_frames("test", ["a"])
    small.put("test/rgb/a.png", np.full((48, 64, 4), [1, 2, 3, 4], np.uint8))
    chosen = {"rgb": STACKED["rgb"] | {"bands": [3, 2, 1]}, "thermal": STACKED["thermal"] | {"bands": 0}}
    assert first_pixels(small.prepare(modalities=chosen)["test"]) == {"rgb": [2, 3, 4], "thermal": [1]}


def test_a_pattern_pasted_for_a_second_modality_is_refused(small):
    small.add_frames("test", ["a"])
    with pytest.raises(InputError, match=r"a\.png: has 3 band.* reads rgb and thermal from it"):
        small.prepare(modalities=STACKED)


def test_a_grey_frame_is_read_among_colour_ones_but_a_grey_sensor_is_not_rgb(small):
    small.add_frames("test", ["a", "b"])
    small.put("test/rgb/a.png", GREY)
    assert first_pixels(small.prepare()["test"]) == {"rgb": [9, 9, 9]}
    small.put("test/rgb/b.png", GREY + 1)
    with pytest.raises(InputError, match="so has every other rgb image"):
        small.prepare()


@pytest.mark.parametrize(("as_stored", "box"), [(False, [18, 24, 12, 16]), (True, [24, 18, 16, 12])])
def test_labels_are_on_the_picture_as_a_viewer_shows_it(small, as_stored, box):
    small.add_frames("test", ["a"])
    picture, exif = np.zeros((48, 64, 3), np.uint8), Image.Exif()
    picture[18:30, 24:40] = 255
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(picture).save(small.root / "test/rgb/a.png", exif=exif)
    test = small.prepare(modalities={"rgb": STACKED["rgb"] | {"as_stored": as_stored}})["test"]
    x, y, w, h = box
    assert boxes(test) == [box]
    assert test.read(test.images[0], "rgb")[y : y + h, x : x + w].min() == 255


def test_no_data_is_left_out_of_the_statistics(small):
    values = np.random.default_rng(0).normal([[[20]], [[30]], [[0]]], 3, (3, 48, 64)).astype(np.float32)
    values[0, :40] = values[2] = -9999
    for number, frame in enumerate(values):
        small.put(f"test/labels/{number}.txt", YOLO_LINE)
        tifffile.imwrite(small.root / f"test/{number}.tif", frame, extratags=[(42113, "s", 0, "-9999", True)])
    test = small.prepare(modalities={"heat": {"files": "{split}/{name}", "channels": 1}})["test"]
    measured = values[values != -9999].astype(float)
    expected = {"mean": pytest.approx([measured.mean()], rel=5e-6), "std": pytest.approx([measured.std()], rel=5e-6)}
    assert test.coco["info"]["statistics"]["heat"] == expected
