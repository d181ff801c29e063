import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from trees import write_dota

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling, to_scenes
from fusion_heads.errors import InputError
from fusion_heads.files import write_text
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.structures.detections import Detections

CARD = load_card("dota")
TILED, WHOLE = load_card("dota", tiling=Tiling(400, 260)), load_card("dota", tiling=Tiling(320))


@pytest.fixture
def scenes(tmp_path):
    write_dota(tmp_path / "dota")
    return tmp_path / "dota"


def labels_as_detections(manifest):
    """A box that a tile cuts short ranks below one that it holds whole."""
    tiles = read_labels(manifest.path)
    counted = ~tiles.ignore
    areas = np.prod(tiles.boxes[:, 2:] - tiles.boxes[:, :2], axis=1)[counted]
    in_tiles = Detections(tiles.images[tiles.frame[counted]], tiles.boxes[counted], areas / 1e7, tiles.labels[counted])
    return to_scenes(manifest, in_tiles)


@pytest.mark.parametrize("card", [TILED, WHOLE])
def test_frames_keep_masks_on_their_boxes_and_merge_back_into_scenes(card, scenes, tmp_path):
    splits = prepare(card, scenes, tmp_path / "out")
    assert [len(read_labels(manifest.labels_path).images) for manifest in splits.values()] == [3, 2, 1]
    train = splits["train"]
    assert len(train.images) == (18 if card is TILED else 3)
    for label in train.coco["annotations"]:
        x, y, w, h = np.round(label["bbox"]).astype(int)
        masks = train.read(train.images[label["image_id"] - 1], "masks")
        assert (masks[y + 1 : y + h - 1, x + 1 : x + w - 1] == 1 << label["category_id"] - 1).all()
    truth, detections = read_labels(train.labels_path), labels_as_detections(train)
    assert len(detections) == len(truth.boxes)
    assert Metric("coco").score(truth, detections)["AP"] == pytest.approx(100)

    save_detections(tmp_path / "detections.json", detections)
    assert (
        main(["task2", str(train.labels_path), str(tmp_path / "detections.json"), "--out", str(tmp_path / "task2")])
        == 0
    )
    lines = (tmp_path / "task2/Task2_plane.txt").read_text().splitlines()
    expected = {
        (truth.images[f], *box)
        for f, box in zip(truth.frame[truth.labels == 1], truth.boxes[truth.labels == 1], strict=True)
    }
    assert {(line.split()[0], *map(float, line.split()[2:])) for line in lines} == expected
    assert len(list((tmp_path / "task2").iterdir())) == 15


def test_labels_as_dota_distributes_them_and_no_object_vanishes_unreported(scenes, tmp_path):
    lines = ["-5.5 10 30 10 30 40 -5.5 40 Small_Vehicle", "0 0 9 0 9 9 0 9 ship 2", "1 1 9 1 9 9 1 9 helipad 0"]
    lines += ["0 0 640 0 640 480 0 480 harbor 0", "700 0 709 0 709 9 700 9 ship 0"]
    (scenes / "train/labelTxt/P0000.txt").write_bytes("\r\n".join(["imagesource:GF", "gsd:0.5", *lines]).encode())
    (scenes / "train/labelTxt/P0001.txt").write_text("")
    train = prepare(TILED, scenes, tmp_path / "out")["train"]
    truth = read_labels(train.labels_path)
    assert truth.boxes[truth.frame < 2].tolist() == [[0, 10, 30, 40], [0, 0, 9, 9], [0, 0, 640, 480]]
    assert truth.ignore[:3].tolist() == [False, True, False]
    dropped = "\n".join(train.coco["info"]["dropped"])
    assert all(
        text in dropped for text in ("P0000.txt:5: the card drops", "txt:7: the box has no area", "70% of the harbor")
    )


def test_label_images_and_one_image_for_each_class_give_the_same_masks(scenes, tmp_path):
    colours = prepare(WHOLE, scenes, tmp_path / "colours")
    for path in scenes.glob("*/masks/*"):
        split, name, picture = path.parts[-3], path.name[:5], cv2.imread(str(path))[..., ::-1]
        own = [(picture == colour).all(axis=2) for colour in CARD.mask_colours.values()]
        for folder in (f"numbers/{split}", *(f"classes/{split}/{label.upper()}" for label in CARD.classes)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        numbers = Image.fromarray(sum(mask * number for number, mask in enumerate(own, 1)).astype(np.uint8))
        if split == "val":
            numbers.putpalette(np.random.default_rng(0).bytes(768))
        numbers.save(tmp_path / f"numbers/{split}/{name}.png")
        for label, mask in zip(CARD.classes, own, strict=True):
            if mask.any():
                Image.fromarray(mask).save(tmp_path / f"classes/{split}/{label.upper()}/{name}.png")
    for form in ("numbers", "classes"):
        for split, manifest in prepare(WHOLE, scenes, tmp_path / "out", masks=tmp_path / form).items():
            assert manifest.pixels_digest() == colours[split].pixels_digest()
    assert len(list((tmp_path / "out").glob("*.frames"))) == 3
    (tmp_path / "classes/val/PLANE").rename(tmp_path / "classes/val/jet")
    with pytest.raises(InputError, match="train: has no folder jet"):
        prepare(WHOLE, scenes, tmp_path / "out", masks=tmp_path / "classes")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("masks/P1002_instance_color_RGB.png", np.zeros((48, 64, 3), np.uint8), r"RGB\.png: is 64x48, but .* 640x480"),
        (
            "masks/P1002_instance_color_RGB.png",
            np.full((480, 640, 3), (1, 2, 3), np.uint8),
            "unknown value 3,2,1 at x 0, y 0",
        ),
        ("labelTxt/P1002.txt", "gsd:1\n0 0 9 0 9 9 0 ship 0", r"P1002\.txt:2: expected x1"),
        ("labelTxt/P1002.txt", "gsd:1\n12", r"P1002\.txt:2: has 1 values"),
        ("labelTxt/P1002.txt", "<a>\n" * 9, r"P1002\.txt:4: has 1 values"),
        ("labelTxt/P1002.txt", "0 0 9 0 9 9 ship", r"P1002\.txt:1: has 7 values"),
        ("labelTxt/P1002.txt", "\n0 0 9 0 9 9 0 9 jet 0", r"P1002\.txt:2: unknown class 'jet'"),
    ],
)
def test_bad_input_is_named_and_the_earlier_frames_stay(scenes, tmp_path, file, content, message):
    prepare(WHOLE, scenes, tmp_path / "out")
    before, path = sorted((tmp_path / "out").rglob("*")), scenes / "val" / file
    path.unlink()
    path.write_text(content) if isinstance(content, str) else cv2.imwrite(str(path), content)
    with pytest.raises(InputError, match=message):
        prepare(WHOLE, scenes, tmp_path / "out")
    assert sorted((tmp_path / "out").rglob("*")) == before


def test_scenes_that_isaid_lacks_are_left_out_unless_it_lacks_most(scenes, tmp_path, capsys):
    (scenes / "train/masks/P0001_instance_color_RGB.png").unlink()
    assert [image["scene"] for image in prepare(WHOLE, scenes, tmp_path / "out")["train"].images] == ["P0000", "P0002"]
    assert "Leaving out 1 train frame(s) that have no mask, such as P0001" in capsys.readouterr().out
    (scenes / "train/masks/P0002_instance_color_RGB.png").unlink()
    with pytest.raises(InputError, match="no mask for P0001"):
        prepare(WHOLE, scenes, tmp_path / "out")


def as_downloaded(scenes):
    """Version 1.5 has the first object of each scene, and only version 2.0 has the last training scene."""
    for split in ("train", "val"):
        for number, path in enumerate(sorted(scenes.glob(f"{split}/images/*.png"))):
            part = path.parent / f"part{number + 1}/images"
            part.mkdir(parents=True)
            path.rename(part / path.name)
            lines = (scenes / split / f"labelTxt/{path.stem}.txt").read_text().splitlines()
            versions = {"1.0/labelTxt": lines, f"1.5/DOTA-v1.5_{split}": lines[:3], f"1.5/DOTA-v1.5_{split}_hbb": []}
            if path.stem == "P0002":
                versions = {}
            for folder, own in (versions | {f"2.0/DOTA-v2.0_{split}": lines}).items():
                write_text(scenes / split / f"labelTxt-v{folder}/{path.stem}.txt", "\n".join(own))
        shutil.rmtree(scenes / split / "labelTxt")


def test_the_download_is_read_from_its_parts_in_the_chosen_version(scenes, tmp_path, capsys):
    def train(*options):
        assert main(["prepare", "dota", str(scenes), "--out", str(tmp_path / "out"), "--tile", "640", *options]) == 0
        return load_manifest(tmp_path / "out", "train")

    flat = train().labels_digest()
    as_downloaded(scenes)
    assert len(train().images) == 2
    assert "Using --option labels=labelTxt-v1.0. The source also has labelTxt-v1.5, " in capsys.readouterr().out
    assert len(train("--option", "labels=labelTxt-v1.5").coco["annotations"]) == 2
    assert train("--option", "labels=labelTxt-v2.0").labels_digest() == flat
    assert main(["prepare", "dota", str(scenes), "--out", str(tmp_path / "out"), "--option", "labels=labelTxt"]) != 0


@pytest.mark.parametrize("card", [TILED, WHOLE])
def test_a_grey_scene_gives_the_frames_of_its_colour_copy(card, scenes, tmp_path):
    path, frames = str(scenes / "train/images/P0000.png"), []
    grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    for scene in (grey, np.dstack([grey] * 3)):
        cv2.imwrite(path, scene)
        train = prepare(card, scenes, tmp_path / "out")["train"]
        frames.append(train.read(train.images[0], "rgb"))
    assert (frames[0] == frames[1]).all()


def test_polygons_follow_their_frames_and_leave_the_digest_alone(scenes, tmp_path):
    (scenes / "train/labelTxt/P0000.txt").write_text("300 100 340 140 300 180 260 140 ship 0")
    assert prepare(WHOLE, scenes, tmp_path)["train"].coco["annotations"][0]["segmentation"] == [
        [150, 50, 170, 70, 150, 90, 130, 70]
    ]
    train = prepare(TILED, scenes, tmp_path)["train"]
    assert train.coco["annotations"][1]["segmentation"] == [[160, 100, 200, 140, 160, 180, 120, 140]]
    digest = train.labels_digest()
    for row in train.coco["annotations"]:
        del row["segmentation"]
    assert train.labels_digest() == digest


def test_scenes_without_masks_are_prepared_with_a_notice(scenes, tmp_path, capsys):
    for folder in list(scenes.glob("*/masks")):
        shutil.rmtree(folder)
    assert list(prepare(WHOLE, scenes, tmp_path / "out")["val"].modalities) == ["rgb"]
    assert "Found no masks" in capsys.readouterr().out


@pytest.mark.parametrize("tiling", [Tiling(1024), Tiling(512, 100)])
def test_real_labels_cut_up_and_merged_again_score_100(real_data, tmp_path, tiling):
    splits = prepare(
        load_card("dota", tiling=tiling), real_data / "samples/dota", tmp_path, masks=real_data / "samples/isaid"
    )
    truths = {split: read_labels(manifest.labels_path) for split, manifest in splits.items()}
    assert [sum(len(t.boxes) for t in truths.values()), sum(t.ignore.sum() for t in truths.values())] == [292, 68]
    for split, truth in truths.items():
        detections = labels_as_detections(splits[split])
        assert len(detections) == (~truth.ignore).sum()
        assert Metric("voc07").score(truth, detections)["AP50"] == pytest.approx(100)


def test_test_images_without_labels_are_cut_for_a_submission(scenes, tmp_path):
    (scenes / "test/images").mkdir(parents=True)
    shutil.copy(scenes / "val/images/P1000.png", scenes / "test/images/P2000.png")
    splits = prepare(TILED, scenes, tmp_path / "out")
    unlabelled = splits["unlabelled"]
    assert (len(unlabelled.images), list(unlabelled.modalities), unlabelled.coco["annotations"]) == (6, ["rgb"], [])
    assert read_labels(unlabelled.labels_path).images.tolist() == ["P2000"]
    assert "P2000" not in read_labels(splits["test"].labels_path).images
