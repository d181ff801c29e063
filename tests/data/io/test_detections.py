import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from tables import BOX, assert_same_rows, crowded, rows_of, table, write_labels

from fusion_heads.data.io.detections import read_detections, save_detections, write_detections
from fusion_heads.errors import InputError
from fusion_heads.structures.names import Names

LINES = "1,10,10,20,60,0.9\n3,1.5,2,3,4,0.25\n"
EXPECTED = [(0, 1, 0.9, BOX), (2, 1, 0.25, [1.5, 2, 4.5, 6])]
ROW = {"image_id": 0, "category_id": 1, "bbox": [10, 10, 20, 60], "score": 0.9}
HEADER = {"format": "fusion-heads-detections", "version": 1}
NAMES = Names({4: "a", 9: "b"}, {1: "person", 2: "car"}, "val", {4: ["rgb/a.png"], 9: ["rgb/b.png"]})


@pytest.fixture
def truth(tmp_path):
    return write_labels(tmp_path / "labels.json", table((BOX, 1)))


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n"),
        "frame,x,y,w,h,score\n" + LINES,
        "Frame;bb_left;bb_top;Width (px);Height (px);conf\n" + LINES,
        "Results of run 2\n\n" + LINES.replace("\n", "\n\n") + ",,,,,\n",
        *(LINES.replace(",", separator) for separator in (" ", "\t", ";", ", ")),
    ],
)
def test_lines_as_people_save_them(tmp_path, text):
    (tmp_path / "a.TXT").write_bytes(text.encode())
    assert_same_rows(read_detections(tmp_path / "a.TXT"), EXPECTED)


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", ""), ("a.txt", "frame x y w h score\n"), ("a.json", ""), ("a.json", "[]")]
)
def test_an_empty_file_is_an_empty_result(tmp_path, truth, name, text):
    (tmp_path / name).write_text(text)
    assert read_detections(tmp_path / name, truth).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,1,1,nan,5,0.5", "finite numbers"),
        ("1,1,1,5,5", "finite numbers"),
        ("1,1,1,-5,5,0.5", "negative"),
        ("0,1,1,5,5,0.5", "whole numbers from 1"),
        ("1.5,1,1,5,5,0.5", "whole numbers from 1"),
        ("5,1,1,5,5,0.5", "image is not in"),
        ("1,1,1,5,5,-10.08", "outside 0 to 1"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path, truth, line, cause):
    (tmp_path / "a.txt").write_text(f"{LINES}\n{line}\n{LINES}")
    with pytest.raises(InputError, match=rf"a\.txt:4: .*{cause}"):
        read_detections(tmp_path / "a.txt", truth, probabilities=True)


@pytest.mark.parametrize(
    "header",
    [
        "frame,score,x,y,w,h",
        "frame,x0,y0,x1,y1,score",
        "# frame cx cy w h score",
        "Frame;X center;Y center;Width;Height;Confidence",
        "frame,left,top,right,bottom,score",
        "frame,bbox_y,bbox_x,height,width,conf",
        "class,x,y,w,h,score",
    ],
)
def test_a_header_with_other_columns_is_refused(tmp_path, header):
    (tmp_path / "a.txt").write_text(f"{header}\n{LINES}")
    with pytest.raises(InputError, match=r"a\.txt:1: the columns"):
        read_detections(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"score": float("nan")}, "NaN"),
        ({"score": None}, "NaN"),
        ({"bbox": [1, 1, 5]}, "expected image_id"),
        ({"bbox": [1, 1, 5, -1]}, "negative"),
        ({"image_id": 0.5}, "expected image_id"),
        ({"image_id": "nowhere"}, "image is not in"),
        ({"category_id": 9}, "category is not in"),
        ({"posterior": [0.1, 0.9]}, "in every detection or in none"),
    ],
)
def test_a_bad_json_detection_is_refused_by_its_line(tmp_path, truth, change, cause):
    (tmp_path / "a.json").write_text("[\n" + ",\n".join(map(json.dumps, [ROW, ROW, ROW | change, ROW])) + "\n]")
    with pytest.raises(InputError, match=rf"a\.json:4 \(detection 3\): .*{cause}"):
        read_detections(tmp_path / "a.json", truth)


@pytest.mark.parametrize("name", ["a.txt", "a.json"])
def test_both_formats_keep_ids_and_every_digit_of_a_score(tmp_path, name):
    detections = crowded(np.random.default_rng(0), 50, classes=1)
    detections = replace(detections, scores=1 - detections.scores * 1e-11)
    write_detections(tmp_path / name, detections)
    again = read_detections(tmp_path / name)
    assert rows_of(again) == rows_of(detections)
    assert again.scores.tolist() == [row[2] for row in rows_of(detections)]


def test_saved_detections_keep_posteriors_variances_and_the_images_seen(tmp_path):
    detections = table(
        (BOX, 0.7, "b"), posteriors=[[0.1, 0.7, 0.2]], variances=[[1, 2, 3, 4]], seen=np.array(["a", "b"])
    )
    save_detections(tmp_path / "a.json", detections)
    again = read_detections(tmp_path / "a.json")
    for column in ("image", "boxes", "posteriors", "variances", "seen"):
        np.testing.assert_array_equal(getattr(again, column), getattr(detections, column))


def test_ids_stored_as_text_can_be_written_as_frames(tmp_path):
    write_detections(tmp_path / "a.txt", table((BOX, 1, "10"), (BOX, 1, "9")))
    assert read_detections(tmp_path / "a.txt").image.tolist() == [9, 10]


def test_lines_are_not_written_for_several_classes(tmp_path):
    with pytest.raises(InputError, match="one class"):
        write_detections(tmp_path / "a.txt", table((BOX, 1, 0, 1), (BOX, 1, 0, 2)))
    assert not (tmp_path / "a.txt").exists()


def test_yolo_predictions_are_not_taken_for_lines(tmp_path):
    (tmp_path / "a.txt").write_text("1 0.5 0.5 0.1 0.2 0.9\n")
    with pytest.raises(InputError, match="looks like YOLO predictions"):
        read_detections(tmp_path / "a.txt")
    assert len(read_detections(tmp_path / "a.txt", trust=True)) == 1


def test_saved_detections_keep_every_name(tmp_path):
    save_detections(tmp_path / "a.json", table((BOX, 0.7, 4), names=NAMES))
    assert read_detections(tmp_path / "a.json").names == NAMES


def test_results_carry_names_in_their_rows(tmp_path):
    write_detections(tmp_path / "a.json", table((BOX, 0.9, 4), names=NAMES))
    named = {"image_id": 4, "frame_name": "a", "category_name": "person", "split": "val"}
    assert json.loads((tmp_path / "a.json").read_text()) == [ROW | named]
    assert read_detections(tmp_path / "a.json").names == Names({4: "a"}, {1: "person"}, "val", whole=False)


def test_pycocotools_opens_results_with_names(tmp_path, truth):
    write_detections(tmp_path / "a.json", table((BOX, 0.9), names=replace(NAMES, frames={0: "a"})))
    assert COCO(truth.path).loadRes(str(tmp_path / "a.json")).anns[1]["bbox"] == ROW["bbox"]


@pytest.mark.parametrize(("ids", "frame"), [((0, 1, 5), 6), ((1, 2, 5), 3), (("a", "b", "c"), 3)])
def test_lines_are_written_as_they_are_read_against_the_same_labels(tmp_path, truth, ids, frame):
    truth = replace(truth, images=np.array(ids), frame_names=dict.fromkeys(ids))
    write_detections(tmp_path / "a.txt", table((BOX, 0.9, ids[2]), names=truth.names))
    assert (tmp_path / "a.txt").read_text().startswith(f"{frame},")
    assert read_detections(tmp_path / "a.txt", truth).image.tolist() == [ids[2]]


def test_lines_are_not_written_where_the_frames_places_are_unknown(tmp_path):
    with pytest.raises(InputError, match="Give the split's labels"):
        write_detections(tmp_path / "a.txt", table((BOX, 0.9, 4), names=replace(NAMES, whole=False)))


def test_a_nameless_saved_file_counts_its_frames_from_one(tmp_path):
    save_detections(tmp_path / "a.json", table((BOX, 0.9, 2), seen=np.array([1, 2])))
    write_detections(tmp_path / "a.txt", read_detections(tmp_path / "a.json"))
    assert (tmp_path / "a.txt").read_text().startswith("2,")


def test_results_under_annotations_are_read_with_their_names(tmp_path):
    lists = {"images": [{"id": 0, "file_name": "a.png"}], "categories": [{"id": 1, "name": "car"}]}
    (tmp_path / "a.json").write_text(json.dumps(lists | {"annotations": [ROW]}))
    detections = read_detections(tmp_path / "a.json")
    assert (rows_of(detections), detections.names) == (EXPECTED[:1], Names({0: "a"}, {1: "car"}, whole=False))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([None], "expected image_id"),
        ([ROW | {"image_id": "x" * 501}], "up to 500 characters"),
        ([ROW | {"image_id": True}], "expected image_id"),
        ([ROW | {"category_id": 1e30}], "expected image_id"),
        ([ROW | {"file_name": "a.png"}, ROW | {"file_name": "b.png"}], "Give each its own id"),
        (HEADER | {"detections": []}, "damaged saved detections"),
        (HEADER | {"images": 3, "detections": []}, "is damaged"),
        (HEADER | {"images": None, "names": {"frames": [1]}, "detections": []}, "is damaged"),
        ({"shapes": []}, "labelme"),
    ],
)
def test_a_damaged_file_is_refused_in_one_line(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=rf"\A.*a\.json.*{cause}.*\Z"):
        read_detections(tmp_path / "a.json")
