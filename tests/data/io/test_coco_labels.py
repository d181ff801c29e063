import json

import pytest

from fusion_heads.data.io.annotations.coco import read_coco, read_labels
from fusion_heads.errors import InputError

IMAGE = {"id": 1, "file_name": "a.png", "width": 64, "height": 48}
PERSON = {"id": 1, "name": "person"}
ROW = {"image_id": 1, "category_id": 1, "bbox": [12, 20, 40, 8]}


@pytest.fixture
def written(tmp_path):
    def write(images=(IMAGE,), categories=(PERSON,), **change):
        coco = {"images": images, "categories": categories, "annotations": [ROW | change]}
        (tmp_path / "l.json").write_text(json.dumps(coco))
        return tmp_path / "l.json"

    return write


@pytest.mark.parametrize(
    ("change", "box"),
    [
        ({"bbox": ["12", "20", "40", "8"]}, (12, 20, 52, 28)),
        ({"image_id": 1.0, "category_id": 1.0}, (12, 20, 52, 28)),
        ({"image_id": "1", "category_id": "1"}, (12, 20, 52, 28)),
        ({"attributes": {"rotation": 90.0}}, (28, 4, 36, 44)),
        ({"attributes": {"rotation": 0, "occluded": False}}, (12, 20, 52, 28)),
        ({"bbox": [12, 20, 52, 28], "bbox_mode": 0}, (12, 20, 52, 28)),
        ({"bbox": [12, 20, 52, 28], "bbox_mode": "BoxMode.XYXY_ABS"}, (12, 20, 52, 28)),
        ({"bbox": [32, 24, 40, 8, -90], "bbox_mode": 4}, (28, 4, 36, 44)),
    ],
)
def test_scoring_and_preparing_read_the_same_box(written, change, box):
    path = written(**change)
    assert read_labels(path).boxes.tolist() == [list(box)]
    assert [label.box for label in read_coco(path)[0].labels] == [box]


def test_an_image_id_written_as_a_float_is_a_whole_number(written):
    path = written(images=[IMAGE | {"id": 1.0}])
    assert (read_labels(path).images.dtype.kind, repr(read_coco(path)[0].id)) == ("i", "1")


@pytest.mark.parametrize("key", ["iscrowd", "ignore", "difficult"])
@pytest.mark.parametrize(
    ("flag", "ignored"), [("0", False), (None, False), ("False", False), ("1.0", True), ("true", True), (True, True)]
)
def test_a_flag_means_the_same_as_text(written, key, flag, ignored):
    assert read_labels(written(**{key: flag})).ignore.tolist() == [ignored]


@pytest.mark.parametrize(
    "categories",
    [
        [{"id": 0, "name": "person"}, PERSON],
        [{"id": 0, "name": "set"}, {"id": 1, "name": "man", "supercategory": "set"}],
    ],
)
def test_the_placeholder_of_roboflow_is_not_the_pedestrian(written, categories):
    assert read_labels(written(categories=categories)).pedestrian == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": [12, 20, 52, 28], "area": 320}, "boxes are corners"),
        ({"bbox_mode": 2}, "bbox_mode 2 is not in pixels"),
        ({"bbox": [1, 1, -2, 2]}, "annotation 1 has a box of negative size"),
        ({"image_id": 2}, "annotation 1 has an image that is not listed"),
        ({"images": [IMAGE, IMAGE]}, "used twice"),
        ({"categories": [PERSON, PERSON | {"name": "car"}]}, "category 1 is both"),
        ({"images": [None]}, "not COCO labels"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(written, change, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(written(**change))


def test_a_labelme_file_is_named_as_one(tmp_path):
    (tmp_path / "a.json").write_text('{"version": "5.0", "shapes": [], "imagePath": "a.png"}')
    with pytest.raises(InputError, match=r"labelme file.*Export the folder as COCO"):
        read_coco(tmp_path / "a.json")
