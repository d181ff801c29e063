"""Folders of YOLO predictions and Ultralytics' predictions.json give what the same boxes give as COCO results."""

import json
from dataclasses import replace

import numpy as np
import pytest
from tables import assert_same_rows, rows_of

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.late import Detections, fuse, read_detections
from fusion_heads.metrics import read_labels
from fusion_heads.structures.boxes import to_xywh
from fusion_heads.structures.detections import concatenate

CLASSES = {3: "person", 5: "bicycle", 9: "car"}  # ids that are neither places from 0 nor from 1
FRAMES = {10 + place: (f"{40 - place:04}", 600 + 20 * place, 400) for place in range(12)}  # id -> stem, width, height


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def detector(seed):
    """Three objects in each frame but the last. Seed 0 gives the labels' own boxes."""
    image = np.repeat(list(FRAMES)[:-1], 3)
    corners = np.random.default_rng(0).uniform(10, 300, (len(image), 2))
    generator = np.random.default_rng(seed)
    boxes = np.hstack([corners, corners + 60]) + generator.uniform(-1, 1, (len(image), 4)) * seed
    return Detections(image, boxes, generator.uniform(0.3, 1, len(image)), np.tile(list(CLASSES), len(image) // 3))


def rows(detections):
    columns = (detections.image, detections.labels, to_xywh(detections.boxes), detections.scores)
    return zip(*(column.tolist() for column in columns), strict=True)


def write_labels(tmp_path, classes=CLASSES):
    ids = dict(zip(CLASSES, list(classes)[-3:], strict=True))
    coco = {
        "images": [
            dict(id=key, file_name=f"val/{stem}.png", width=w, height=h) for key, (stem, w, h) in FRAMES.items()
        ],
        "categories": [dict(id=key, name=name) for key, name in classes.items()],
        "annotations": [dict(image_id=i, category_id=ids[k], bbox=box) for i, k, box, _ in rows(detector(0))],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    return read_labels(tmp_path / "labels.json")


@pytest.fixture
def labels(tmp_path):
    return write_labels(tmp_path)


def write_folder(folder, detections, order=("person", "bicycle", "car")):
    folder.mkdir(parents=True)
    for image, category, (x, y, w, h), score in rows(detections):
        stem, width, height = FRAMES[image]
        box = np.divide([x + w / 2, y + h / 2, w, h], [width, height] * 2)
        with (folder / f"{stem}.txt").open("a") as file:
            print(order.index(CLASSES[category]), *box, score, file=file)
    return folder


def write_json(path, detections, first, with_file_name=False, order=("person", "bicycle", "car")):
    entries = []
    for image, category, box, score in rows(detections):
        entry = {"image_id": int(FRAMES[image][0])} | (
            {"file_name": f"{FRAMES[image][0]}.png"} if with_file_name else {}
        )
        entries.append(entry | {"category_id": first + order.index(CLASSES[category]), "bbox": box, "score": score})
    path.write_text(json.dumps(entries))
    return path


def test_a_run_folder_is_read_in_each_frames_own_pixels(labels, tmp_path):
    write_folder(tmp_path / "run/labels", detector(1))
    (tmp_path / "run/args.yaml").write_text("name: run\n")
    detections = read_detections("run", labels)
    assert_same_rows(detections, rows_of(detector(1)))
    assert detections.seen is None  # a frame with no file had no box


def test_class_numbers_skip_roboflows_placeholder(tmp_path):
    labels = write_labels(tmp_path, {0: "person", 1: "person", 2: "bicycle", 3: "car"})
    assert read_detections(write_folder(tmp_path / "a", detector(1)), labels).labels[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("first", "with_file_name"), [(0, False), (1, False), (1, True)])
def test_predictions_json_of_each_release_is_read(first, with_file_name, labels, tmp_path):
    path = write_json(tmp_path / "predictions.json", detector(1), first, with_file_name)
    assert_same_rows(read_detections(path, labels), rows_of(detector(1)))


def test_boxes_settle_where_classes_count_from_if_the_numbers_do_not(tmp_path):
    labels = write_labels(tmp_path, dict(enumerate(CLASSES.values(), 1)))
    no_people = detector(1)[detector(1).labels != 3]
    path = write_json(tmp_path / "predictions.json", no_people, first=0)
    assert read_detections(path, labels).labels[:2].tolist() == [2, 3]
    (tmp_path / "classes.txt").write_text("person\nbicycle\ncar\n")
    with pytest.raises(InputError, match="may count its classes from 0"):
        read_detections(path, labels, classes="classes.txt")


def test_other_class_lists_are_matched_by_name(labels, tmp_path):
    order = ("car", "dog", "person", "bicycle")
    folder = write_folder(tmp_path / "a", detector(1), order)
    write_json(tmp_path / "b.json", detector(2), 1, True, order)
    with pytest.raises(InputError, match="give their list with --classes"):
        read_detections(folder, labels)
    (folder / "classes.txt").write_text("\r\n".join(order).title())
    (tmp_path / "data.yaml").write_text(f"names: {dict(enumerate(order))}")
    command = ["fuse", "a", "b.json", "--classes", "b.json", "data.yaml", "--labels", "labels.json"]
    assert main([*command, "--out", "fused.json"]) == 0
    assert_same_rows(read_detections("fused.json", labels), rows_of(fuse([detector(1), detector(2)])), 1e-6)


def test_a_class_that_the_labels_lack_is_left_out_unless_it_could_be_a_spelling(labels, tmp_path, caplog):
    folder = write_folder(tmp_path / "a", detector(1))
    (folder / "0029.txt").write_text("3 0.5 0.5 0.1 0.1 0.9\n")
    (folder / "classes.txt").write_text("person\nbicycle\ncar\ndog\n")
    assert_same_rows(read_detections(folder, labels), rows_of(detector(1)))
    assert "1 boxes are left out" in caplog.text
    (folder / "classes.txt").write_text("people\nbicycle\ncar\ndog\n")
    with pytest.raises(InputError, match="lacks 'person'"):
        read_detections(folder, labels)
    assert set(read_detections(folder, labels, trust=True).labels) == {5, 9}


@pytest.mark.parametrize(
    ("file", "line", "cause"),
    [
        ("0029.txt", "0 0.5 0.5 0.1 0.1", "save_conf=True"),
        ("0029.txt", "0 0.5 0.5 0.1 0.1 0.9 17", "Track ids"),
        ("0029.txt", "0 320 200 30 60 0.9", "0029.txt:1: the box is not in fractions"),
        ("0029.txt", "0.9 0.5 0.5 0.1 0.1 1", "0029.txt:1: the class is not a whole number"),
        ("0029.txt", "3 0.5 0.5 0.1 0.1 0.9", "0029.txt:1: the category is not in"),
        ("other.txt", "0 0.5 0.5 0.1 0.1 0.9", "other.txt:1: the image is not in"),
    ],
)
def test_a_bad_line_is_refused_by_its_file(file, line, cause, labels, tmp_path):
    (write_folder(tmp_path / "a", detector(1)) / file).write_text(line)
    with pytest.raises(InputError, match=cause):
        read_detections("a", labels)


@pytest.mark.parametrize(
    "options",
    [
        ["--labels", "labels.json", "--out", "fused"],
        ["--out", "fused"],
        ["--labels", "labels.json", "--ultralytics", "--out", "predictions.json"],
    ],
)
def test_fuse_writes_what_it_reads_and_replaces_its_own(options, labels, tmp_path):
    write_folder(tmp_path / "a", detector(1))
    write_folder(tmp_path / "b", detector(2))
    assert main(["fuse", "a", "b", "--rule", "pool", *options]) == 0
    assert main(["fuse", "a", "b", *options]) == 0
    assert_same_rows(read_detections(options[-1], labels), rows_of(fuse([detector(1), detector(2)])), 1e-4)
    if "--ultralytics" in options:
        first = json.loads((tmp_path / "predictions.json").read_text())[0]
        assert (first["image_id"], first["file_name"], first["category_id"] in (1, 2, 3)) == (40, "0040.png", True)


def test_fuse_replaces_nothing_that_ultralytics_wrote(labels, tmp_path, capsys):
    for name in "abc":
        write_folder(tmp_path / name, detector(1))
    write_json(tmp_path / "predictions.json", detector(1), 1, True)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for out in ("a", "c", "predictions.json", "."):
        assert main(["fuse", "a", "b", "--labels", "labels.json", "--out", out]) == 1
    assert main(["fuse", "a", "b", "--out", "fused.json"]) == 1
    assert "Give --labels" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_eval_calibrate_and_rank_take_both_formats(labels, tmp_path, capsys):
    false_alarms = replace(detector(3), boxes=detector(3).boxes + 40, scores=detector(3).scores / 4)
    write_folder(tmp_path / "a", concatenate([detector(1), false_alarms]))
    write_json(tmp_path / "predictions.json", concatenate([detector(2), false_alarms]), 0)
    assert main(["eval", "labels.json", "a", "--against", "predictions.json", "--metric", "coco", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["AP50"] == pytest.approx(100)
    assert main(["rank", "a", "predictions.json", "--labels", "labels.json", "--rule", "nms"]) == 0
    assert "a with predictions.json" in capsys.readouterr().out
    assert main(["calibrate", "labels.json", "a", "predictions.json", "--rule", "nms", "--out", "fit.json"]) == 0
