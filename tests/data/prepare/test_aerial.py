import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from trees import write_dota

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling, to_scenes
from fusion_heads.errors import InputError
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
    with pytest.raises(InputError, match=r"jet/P\d+\.png: unknown class 'jet'"):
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
        ("masks/P1002_instance_color_RGB.png", None, "no mask for P1002"),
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
    if content is not None:
        path.write_text(content) if isinstance(content, str) else cv2.imwrite(str(path), content)
    with pytest.raises(InputError, match=message):
        prepare(WHOLE, scenes, tmp_path / "out")
    assert sorted((tmp_path / "out").rglob("*")) == before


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
