import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from small_source import coco_labels

from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError


def edit(path, change):
    coco = json.loads(path.read_text())
    change(coco)
    path.write_text(json.dumps(coco))


def as_0_2_wrote_it(coco):
    info = coco["info"]
    info["root"] = info.pop("absolute_root")
    del info["split"]
    info.pop("tiling", None)
    for pixel_format in info["modalities"].values():
        pixel_format.pop("bands", None)
    for image in coco["images"]:
        image.pop("corrected", None)


@pytest.mark.parametrize("tiling", [None, Tiling(32, 8)])
def test_a_copy_of_source_and_manifests_reads_its_own_files(small, tmp_path, tiling):
    small.add_frames("test", ["a"])
    small.prepare(tiling=tiling)
    for folder in (small.root, small.out):
        shutil.copytree(folder, tmp_path / "copy" / folder.name)
    copy = load_manifest(tmp_path / "copy/out", "test")
    assert copy.file(copy.images[0], "rgb").is_relative_to(tmp_path / "copy")
    assert copy.pixels_digest() == load_manifest(small.out, "test").pixels_digest()


@pytest.mark.parametrize("tiling", [None, Tiling(32, 8)])
@pytest.mark.parametrize("old", [False, True])
def test_the_prepared_folder_can_move_alone(small, tmp_path, tiling, old):
    small.add_frames("test", ["a"])
    before = small.prepare(tiling=tiling)["test"].pixels_digest()
    if old:
        edit(small.out / "test.json", as_0_2_wrote_it)
    moved = shutil.move(small.out, tmp_path / "deeper/down")
    assert load_manifest(moved, "test").pixels_digest() == before


def test_a_manifest_of_0_2_reads_four_bands_in_the_order_that_its_models_learned(small):
    small.add_frames("test", ["a"])
    small.put("test/rgb/a.png", np.full((48, 64, 4), [10, 20, 30, 40], np.uint8))
    new = small.prepare(modalities={"bands": {"folder": "rgb", "channels": 4}})["test"]
    assert load_manifest(small.out, "test").read(new.images[0], "bands")[0, 0].tolist() == [10, 20, 30, 40]
    edit(new.path, as_0_2_wrote_it)
    old = load_manifest(small.out, "test")
    assert old.read(old.images[0], "bands")[0, 0].tolist() == [30, 20, 10, 40]
    assert old.pixels_digest() != new.pixels_digest()


def test_a_manifest_of_0_2_leaves_its_images_unturned(small):
    small.add_frames("test", ["a"])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    Image.open(small.root / "test/rgb/a.png").copy().save(small.root / "test/rgb/a.png", exif=exif)
    new = small.prepare()["test"]
    edit(new.path, as_0_2_wrote_it)
    old = load_manifest(small.out, "test")
    np.testing.assert_array_equal(old.read(old.images[0], "rgb"), new.read(new.images[0], "rgb")[::-1, ::-1])
    assert old.pixels_digest() != new.pixels_digest()


def test_each_digest_follows_its_own_part_and_neither_follows_ids(small):
    def digests(ids, box):
        small.put("test.json", coco_labels(dict(zip(ids, ["a.png", "b.png"], strict=True)), [box]))
        manifest = small.prepare(labels="{split}.json")["test"]
        return np.array([manifest.pixels_digest(), manifest.labels_digest()])

    small.add_frames("test", ["a", "b"], labels=None)
    first = digests([1, 2], [8, 8, 9, 9])
    assert (digests([70, 0], [8, 8, 9, 9]) == first).tolist() == [True, True]
    assert (digests([1, 2], [8, 8, 9, 10]) == first).tolist() == [True, False]
    small.put("test/rgb/b.png", np.zeros((48, 64, 3), np.uint8))
    assert (digests([1, 2], [8, 8, 9, 9]) == first).tolist() == [False, True]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda coco: coco.pop("images"), "missing key 'images'"),
        (lambda coco: coco["info"].update(version=2), "version 2"),
        (lambda coco: coco["info"].update(modalities=[]), "info.modalities: expected a mapping"),
        (lambda coco: coco["images"].append(None), "images.1: expected a mapping"),
        (lambda coco: coco["images"].append(coco["images"][0]), "used twice"),
        (lambda coco: coco["images"][0].update(file="a.png"), "unknown key 'file'"),
        (lambda coco: coco["images"][0].update(files={}), "lists no rgb file"),
        (lambda coco: coco["annotations"][0].update(bbox=[1, 2, 3]), "annotations.0.bbox"),
        (lambda coco: coco["annotations"][0].update(bbox=[1, 2, 3, float("nan")]), "finite"),
        (lambda coco: coco["annotations"][0].update(image_id=7), "unknown image id 7"),
        (lambda coco: coco["annotations"][0].update(category_id=7), "unknown class id 7"),
    ],
)
def test_a_damaged_manifest_is_refused_in_one_line(small, damage, message):
    small.add_frames("test", ["a"])
    edit(small.prepare()["test"].path, damage)
    with pytest.raises(InputError, match=rf"\A[^\n]*test\.json: [^\n]*{message}[^\n]*\Z"):
        load_manifest(small.out, "test")
