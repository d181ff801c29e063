import shutil

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.errors import InputError

CARD = load_card("msrs")
FRAME = "00001N"


def test_manifest_opens_in_pycocotools_with_pixel_boxes_and_tags(source, tmp_path):
    (source / "val/labels" / f"{FRAME}.txt").write_text("2  0.5  0.25  0.25  0.5  \n")
    prepare(CARD, source, tmp_path / "out")
    coco = COCO(tmp_path / "out/val.json")
    assert coco.imgs[2]["files"] == {"rgb": f"val/vi/{FRAME}.png", "thermal": f"val/ir/{FRAME}.png"}
    assert [image["tags"] for image in coco.imgs.values()][:2] == [["day"], ["night"]]
    [box] = coco.imgToAnns[2]
    assert (box["bbox"], coco.cats[box["category_id"]]["name"]) == ([48, 0, 32, 48], "car")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: "Labels of frame 1\nclass cx cy w h\n" + text.rstrip(),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ";") + ";;;;\n",
        lambda text: text.replace(" ", ", "),
    ],
)
def test_label_files_as_people_save_them(source, prepared, tmp_path, change):
    for path in source.glob("val/labels/*.txt"):
        path.write_bytes(change(path.read_text()).encode())
    prepare(CARD, source, tmp_path / "out")
    ours, clean = load_manifest(tmp_path / "out", "val"), load_manifest(prepared / "msrs", "val")
    assert ours.labels_digest() == clean.labels_digest()


def test_folders_as_people_keep_them(source, prepared, tmp_path):
    thermal, rgb = source / f"val/ir/{FRAME}.png", source / f"val/vi/{FRAME}.png"
    cv2.imwrite(str(thermal), cv2.imread(str(thermal)))
    cv2.imwrite(str(rgb), cv2.cvtColor(cv2.imread(str(rgb)), cv2.COLOR_BGR2BGRA))
    rgb.rename(rgb.with_suffix(".PNG"))
    (source / "val/ir/._00001N.png").write_bytes(b"resource fork")
    (source / "val/labels/classes.txt").write_text("Person\r\nBicycle\r\nCar\r\n")
    (source / "val").rename(source / "Val")
    prepare(CARD, source.rename(tmp_path / "caméra 2"), tmp_path / "out")
    ours, clean = load_manifest(tmp_path / "out", "val"), load_manifest(prepared / "msrs", "val")
    assert ours.coco["annotations"] == clean.coco["annotations"]
    for name in ("rgb", "thermal"):
        np.testing.assert_array_equal(ours.read(ours.images[1], name), clean.read(clean.images[1], name))


def _cut_jpeg(path):
    encoded = cv2.imencode(".jpg", cv2.imread(str(path)))[1].tobytes()
    path.write_bytes(encoded[: len(encoded) * 2 // 3])


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("ir/{}.png", lambda path: path.unlink(), "no thermal partner"),
        ("ir/{}.png", lambda path: path.write_bytes(b""), "cannot be decoded"),
        ("ir/{}.png", lambda path: path.write_bytes(path.read_bytes()[:2000]), "cannot be decoded"),
        ("ir/{}.png", _cut_jpeg, "cannot be decoded"),
        ("ir/{}.png", lambda path: cv2.imwrite(str(path), np.zeros((50, 60), np.uint8)), "60x50, but .* 128x96"),
        ("ir/{}.png", lambda path: shutil.copy(str(path).replace("/ir/", "/vi/"), path), "colour in them, expected 1"),
        ("ir/{}.png", lambda path: cv2.imwrite(str(path), np.zeros((96, 128), np.uint16)), "uint16"),
        ("labels/{}.txt", lambda path: path.unlink(), "has no labels"),
        ("labels/{}.txt", lambda path: path.write_text("\n7 .5 .5 .1 .1"), ":2: unknown class 7"),
        ("labels/{}.txt", lambda path: path.write_text("person .5 .5 .1 .1"), ":1: expected 5 finite numbers"),
        ("labels/{}.txt", lambda path: path.write_text("0 .5 .5 .1 .1\n0 .5 .5 .1"), ":2: expected 5"),
        ("labels/{}.txt", lambda path: path.write_text("0;0,5;0,5;0,1;0,1"), "decimal mark"),
        ("labels/{}.txt", lambda path: path.write_text("<annotation/>"), "no rows of numbers"),
        ("labels/{}.txt", lambda path: path.write_text("0 64 48 10 20"), "fractions"),
    ],
)
def test_bad_input_is_named_and_the_earlier_manifest_stays(source, prepared, tmp_path, file, spoil, message):
    out = shutil.copytree(prepared / "msrs", tmp_path / "out")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    spoil(source / "test" / file.format(FRAME))
    with pytest.raises(InputError, match=f"{FRAME}.*{message}"):
        prepare(CARD, source, out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_a_split_whose_folders_are_misnamed_is_not_passed_over(source, tmp_path):
    for folder in list((source / "val").iterdir()):
        folder.rename(folder.with_name(f"my {folder.name}"))
    with pytest.raises(InputError, match="no rgb image matches val/vi"):
        prepare(CARD, source, tmp_path / "out")


def test_overlapping_splits_are_refused(source, tmp_path):
    for path in source.glob(f"train/*/{FRAME}.*"):
        shutil.copy(path, source / "test" / path.parent.name / f"copy{path.suffix}")
    with pytest.raises(InputError, match="Splits must not overlap"):
        prepare(CARD, source, tmp_path / "out")


def test_a_source_with_no_val_gives_up_whole_runs_of_training_frames(tmp_path, capsys):
    write_scenes(tmp_path / "full", {"train": 60})
    prepare(CARD, tmp_path / "full", tmp_path / "out")
    train, val = ([int(i["name"][:5]) for i in load_manifest(tmp_path / "out", s).images] for s in ("train", "val"))
    assert val == list(range(30, 40))
    assert sorted(train + val) == list(range(60))
    assert "no test split" in capsys.readouterr().out


def test_a_card_cannot_run_code(tmp_path):
    (tmp_path / "card.yaml").write_text(f"classes: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    with pytest.raises(InputError, match="not plain YAML"):
        load_card(str(tmp_path / "card.yaml"))
    assert not (tmp_path / "ran").exists()


def test_msrs391_has_its_published_counts(real_data, tmp_path):
    prepare(CARD, real_data / "msrs391", tmp_path)
    counts = {"train": (230, [611, 82, 303]), "val": (50, [124, 16, 63]), "test": (111, [295, 38, 123])}
    for split, expected in counts.items():
        coco = load_manifest(tmp_path, split).coco
        assert (
            len(coco["images"]),
            np.bincount([a["category_id"] for a in coco["annotations"]])[1:].tolist(),
        ) == expected
