import json
from dataclasses import replace

import numpy as np
import pytest
from tables import BOX, assert_same_rows, crowded, rows_of, table, write_labels

from fusion_heads.data.io.detections import read_detections, save_detections, write_detections
from fusion_heads.errors import InputError

LINES = "1,10,10,20,60,0.9\n3,1.5,2,3,4,0.25\n"
EXPECTED = [(0, 1, 0.9, BOX), (2, 1, 0.25, [1.5, 2, 4.5, 6])]
ROW = {"image_id": 0, "category_id": 1, "bbox": [10, 10, 20, 60], "score": 0.9}


@pytest.fixture
def truth(tmp_path):
    return write_labels(tmp_path / "labels.json", table((BOX, 1)))


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n"),
        "frame,x,y,w,h,score\n" + LINES,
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


@pytest.mark.parametrize("header", ["frame,score,x,y,w,h", "frame,x1,y1,x2,y2,score"])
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
    found = crowded(np.random.default_rng(0), 50, classes=1)
    found = replace(found, scores=1 - found.scores * 1e-11)
    write_detections(tmp_path / name, found)
    again = read_detections(tmp_path / name)
    assert rows_of(again) == rows_of(found)
    assert again.scores.tolist() == [row[2] for row in rows_of(found)]


def test_saved_detections_keep_posteriors_variances_and_the_images_seen(tmp_path):
    found = table((BOX, 0.7, "b"), posteriors=[[0.1, 0.7, 0.2]], variances=[[1, 2, 3, 4]], seen=np.array(["a", "b"]))
    save_detections(tmp_path / "a.json", found)
    again = read_detections(tmp_path / "a.json")
    for column in ("image", "boxes", "posteriors", "variances", "seen"):
        np.testing.assert_array_equal(getattr(again, column), getattr(found, column))


def test_ids_stored_as_text_can_be_written_as_frames(tmp_path):
    write_detections(tmp_path / "a.txt", table((BOX, 1, "10"), (BOX, 1, "9")))
    assert read_detections(tmp_path / "a.txt").image.tolist() == [9, 10]


def test_lines_are_refused_where_they_would_lose_classes_or_shift_frames(tmp_path, truth):
    with pytest.raises(InputError, match="one class"):
        write_detections(tmp_path / "a.txt", table((BOX, 1, 0, 1), (BOX, 1, 0, 2)))
    assert not (tmp_path / "a.txt").exists()
    (tmp_path / "a.txt").write_text("2,1,1,5,5,0.5")
    with pytest.raises(InputError, match="could be shifted"):
        read_detections(tmp_path / "a.txt", replace(truth, images=truth.images + 1))
