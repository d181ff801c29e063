"""The shipped cards, on generated trees and on real samples."""

import json
import shutil

import cv2
import numpy as np
import pytest
from small_source import names
from trees import TREES

from fusion_heads.cli.main import main
from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare.exports import load_card_for
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.errors import InputError
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.structures.detections import Detections


def prepared(name, source, out, **options):
    return prepare(load_card_for(name, source, options), source, out)


@pytest.fixture
def tree(tmp_path):
    def write(name, **size):
        TREES[name](tmp_path / "source", **size)
        return tmp_path / "source"

    return write


def test_kaist_holds_out_whole_videos_and_honours_ignore_regions(tree, tmp_path, capsys):
    splits = prepared("kaist", tree("kaist"), tmp_path / "out")
    videos = {split: {name[:10] for name in names(manifest)} for split, manifest in splits.items()}
    assert videos == {
        "train": {"set00/V000", "set03/V000"},
        "val": {"set00/V001", "set04/V000"},
        "test": {"set06/V000", "set09/V000"},
    }
    assert "Found 4 frames for test. Published: 2,252" in capsys.readouterr().out
    truth = read_labels(splits["test"].path)
    assert truth.tags["night"].tolist() == [False, False, True, True]
    assert 0 < truth.ignore.sum() < len(truth.ignore)
    # The detections on groups of people outrank the rest, and would be false if their regions were lost.
    detections = Detections(truth.images[truth.frame], truth.boxes, 0.5 + 0.4 * truth.ignore, truth.labels)
    assert Metric("miss-rate").score(truth, detections)["all"] < 1e-6


def test_kaists_label_formats_agree_and_the_choice_is_recorded(tree, tmp_path):
    source = tree("kaist")
    xml = prepared("kaist", source, tmp_path / "xml")
    text = prepared("kaist", source, tmp_path / "text", train_labels="annotations-bbgt", test_labels="annotations-bbgt")
    assert all(xml[split].labels_digest() == text[split].labels_digest() for split in xml)
    assert text["train"].coco["info"]["options"]["train_labels"] == "annotations-bbgt"

    (source / "sanitized").mkdir()
    (source / "sanitized/set00_V000_I00001.txt").write_text("% bbGt version=3\nperson?a 9 9 20 50 2 0 0 0 0 0 0\n")
    only = prepared("kaist", source, tmp_path / "few", train_list="labelled", train_labels="sanitized")["train"]
    assert names(only) == ["set00/V000/I00001"]
    assert [(a["bbox"], a["iscrowd"], a["occlusion"]) for a in only.coco["annotations"]] == [([9, 9, 20, 50], 1, 2)]


def test_kaists_paired_labels_need_no_lists_and_no_options(tree, tmp_path):
    source = tree("kaist", frames=1)
    for folder in ("imageSets", "annotations-xml-new", "annotations-bbgt"):
        shutil.rmtree(source / folder)
    for image in list(source.glob("images/*/*/*/*.jpg")):
        if image.parts[-4] == "set06":
            image = shutil.copy(image, image.with_stem("I00019"))
        x = 10 if image.parent.name == "lwir" else 14
        for name in {"I00000.txt", f"{image.stem}.txt"}:
            path = source / "annotations_paired" / image.parent.relative_to(source / "images") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"% bbGt version=3\nperson {x} 9 20 50 0 0 0 0 0 0 0\n")
    for options, x in (({}, 10), ({"paired_side": "visible"}, 14)):
        splits = prepared("kaist", source, tmp_path / "out", **options)
        assert [len(manifest.images) for manifest in splits.values()] == [2, 2, 1]
        assert splits["test"].names.frames == {0: "set06/V000/I00019"}
        assert {row["bbox"][0] for row in splits["train"].coco["annotations"]} == {x}
        assert splits["train"].coco["info"]["options"]["train_labels"] == "annotations_paired"


def test_kaists_sanitized_labels_are_found_and_a_longer_list_is_named(tree, tmp_path):
    source = tree("kaist")
    (source / "annotations-xml-new").rename(source / "annotations-xml-new-sanitized")
    (source / "annotations-xml-new-sanitized/set00/V000/I00001.xml").unlink()
    with pytest.raises(InputError, match="--option train_list=labelled"):
        prepared("kaist", source, tmp_path / "out")
    splits = prepared("kaist", source, tmp_path / "out", train_list="labelled")
    assert [len(manifest.images) for manifest in splits.values()] == [3, 4, 4]


def test_no_holdout_keeps_every_training_frame(tree, tmp_path):
    assert main(["prepare", "kaist", str(tree("kaist", frames=1)), "--out", str(tmp_path), "--no-holdout"]) == 0
    assert len(load_manifest(tmp_path, "train").images) == 4
    assert not (tmp_path / "val.json").exists()


def test_kaists_test_frames_count_from_0_in_the_order_of_their_list(tree, tmp_path):
    source = tree("kaist", frames=1)
    (source / "imageSets/test-all-20.txt").write_text("set09/V000/I00000\nset06/V000/I00000\n")
    frames = prepared("kaist", source, tmp_path / "out")["test"].names.frames
    assert frames == {0: "set09/V000/I00000", 1: "set06/V000/I00000"}


def test_kaist_never_trains_on_the_test_sets(tree, tmp_path):
    source = tree("kaist", frames=1)
    (source / "imageSets/test-all-20.txt").rename(source / "imageSets/wrong.txt")
    splits = prepared("kaist", source, tmp_path / "out", train_list="labelled")
    assert {name[:5] for manifest in splits.values() for name in names(manifest)} == {"set00", "set03", "set04"}
    with pytest.raises(InputError, match=r"wrong\.txt: lists set06/V000/I00000"):
        prepared("kaist", source, tmp_path / "out", train_list="imageSets/wrong.txt")


@pytest.mark.parametrize("options", [dict(train_list="imageSets/typo.txt"), dict(train_labels="typo")])
def test_a_mistyped_kaist_option_is_an_error(tree, tmp_path, options):
    with pytest.raises(InputError, match="typo"):
        prepared("kaist", tree("kaist"), tmp_path / "out", **options)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", "\n\n"),
        lambda text: text.upper().replace(".JPG", ""),
        lambda text: text if "<" in text else "Exported labels\n" + text.replace(" ", ";").replace("\n", ";;\n"),
        lambda text: text if "<" in text else text.replace("/", "\\").replace(" ", "\t"),
    ],
)
@pytest.mark.parametrize("labels", ["annotations-xml-new", "annotations-bbgt"])
def test_lists_and_labels_as_people_save_them(tree, tmp_path, change, labels):
    source, options = tree("kaist", frames=1), dict(train_labels=labels, test_labels=labels)
    clean = prepared("kaist", source, tmp_path / "clean", **options)
    for path in [*source.glob("imageSets/*"), *source.glob(f"{labels}/**/*.*")]:
        path.write_bytes(change(path.read_text()).encode())
    shutil.copytree(source / "images/set00", source / "images/__MACOSX")
    (source / "images/.DS_Store").write_bytes(b"\0")
    for split, manifest in prepared("kaist", source, tmp_path / "out", **options).items():
        assert manifest.coco == clean[split].coco


def test_lists_that_overlap_or_name_a_missing_frame_are_refused(tree, tmp_path):
    source = tree("kaist")
    for line, message in (
        ("set00/V000/I00000", "must not overlap"),
        ("set06/V000/I00077", r"20\.txt:2: .* has no image"),
    ):
        (source / "imageSets/test-all-20.txt").write_text(f"set06/V000/I00000\n{line}\n")
        with pytest.raises(InputError, match=message):
            prepared("kaist", source, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_flir_v1_brings_rgb_onto_thermal_and_keeps_frames_without_it(tree, tmp_path, capsys):
    test = prepared("flir-v1", tree("flir-v1"), tmp_path / "out")["test"]
    assert [image["tags"] for image in test.images] == [[], ["no-rgb"], [], []]
    assert test.read(test.images[2], "rgb").shape == (512, 640, 3)
    assert test.read(test.images[2], "rgb").any()
    assert not test.read(test.images[1], "rgb").any()
    rgb, thermal = (test.read(test.images[0], name).max(axis=2).astype(np.float32) for name in ("rgb", "thermal"))
    assert np.abs(cv2.phaseCorrelate(cv2.blur(rgb, (9, 9)), cv2.blur(thermal, (9, 9)))[0]).max() < 2
    source = json.loads((tmp_path / "source/val/thermal_annotations.json").read_text())["annotations"]
    assert [a["bbox"] for a in test.coco["annotations"]] == [a["bbox"] for a in source if a["category_id"] != 17]
    assert len(test.coco["info"]["dropped"]) == sum(a["category_id"] == 17 for a in source) > 0
    assert "the card drops dog" in capsys.readouterr().out


@pytest.mark.parametrize("card", ["flir-v1", "flir-aligned"])
def test_unpaired_flir_is_refused_with_the_reason(card, tree, tmp_path):
    (tmp_path / "v2/FLIR_ADAS_v2/images_thermal_train").mkdir(parents=True)
    with pytest.raises(InputError, match="not RGB-thermal pairs"):
        prepared(card, tmp_path / "v2", tmp_path / "out")
    source = tree("flir-v1", frames=1)
    shutil.rmtree(source / "train/RGB")
    with pytest.raises(InputError, match=r"no rgb image matches|not aligned"):
        prepared(card, source, tmp_path / "out")


@pytest.mark.parametrize(
    ("card", "counts"),
    [
        ("flir-aligned", {"train": 4, "test": 4}),
        ("llvip", {"train": 2, "val": 2, "test": 2}),
        ("m3fd", {"train": 8, "val": 2, "test": 2}),
    ],
)
def test_other_layouts(card, counts, tree, tmp_path):
    splits = prepared(card, tree(card), tmp_path / "out")
    assert {split: len(manifest.images) for split, manifest in splits.items()} == counts
    assert len({name for manifest in splits.values() for name in names(manifest)}) == sum(counts.values())
    assert all(manifest.coco["annotations"] for manifest in splits.values())


def test_m3fd_as_its_toolkit_lays_it_out(tree, tmp_path):
    source = tree("m3fd", frames=3)
    shutil.rmtree(source / "Annotation")
    (source / "Vis").rename(source / "vi")
    for name, text in {
        "meta/train.txt": "00000.png\n00002.png\n",
        "meta/val.txt": "00001.png\n",
        **{f"labels/0000{number}.txt": "3 .5 .5 .25 .25" for number in range(3)},
    }.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text)
    splits = prepared("m3fd", source, tmp_path / "out")
    assert {split: names(one) for split, one in splits.items()} == {"train": ["00000", "00002"], "test": ["00001"]}
    assert splits["test"].classes[splits["test"].coco["annotations"][0]["category_id"] - 1] == "Lamp"

    (source / "meta/train.txt").write_text("00000.png\n")
    (source / "meta/test.txt").write_text("00002.png\n")
    splits = prepared("m3fd", source, tmp_path / "three")
    assert [names(manifest) for manifest in splits.values()] == [["00000"], ["00001"], ["00002"]]


def test_real_kaist_frames_have_the_evaluation_labels_in_every_format(real_data, tmp_path):
    source = shutil.copytree(real_data / "samples/kaist", tmp_path / "source", copy_function=shutil.copyfile)
    official = json.loads((real_data / "kaist-detections/KAIST_annotation.json").read_text())
    listed = (source / "imageSets/test-all-20.txt").read_text().split()
    official["images"] = [image for image in official["images"] if image["im_name"] in listed]
    official["annotations"] = [
        a for a in official["annotations"] if a["image_id"] in {i["id"] for i in official["images"]}
    ]
    source.chmod(0o755)
    (source / "official.json").write_text(json.dumps(official))
    boxes = []
    for labels in ("annotations-xml-new", "annotations-bbgt", "official.json"):
        test = prepared("kaist", source, tmp_path / labels, test_labels=labels)["test"]
        rows, frames = test.coco["annotations"], test.names.frames
        boxes.append(sorted((frames[a["image_id"]], a["bbox"], a["iscrowd"], a.get("occlusion", 0)) for a in rows))
    assert len(boxes[0]) == 59
    assert boxes[0] == boxes[1] == boxes[2]


def test_real_llvip_frames(real_data, tmp_path):
    train = prepared("llvip", real_data / "samples/llvip", tmp_path)["train"]
    assert (len(train.images), len(train.coco["annotations"])) == (3, 15)
    assert train.coco["annotations"][0]["bbox"] == [287, 428, 64, 234]
