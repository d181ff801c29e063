import numpy as np
import pytest
from small_source import HEIGHT, WIDTH, boxes, coco_labels, tags, voc_labels

from fusion_heads.errors import InputError

SIZE = np.array([WIDTH, HEIGHT] * 2)
CORNERS = np.array([[8.0, 4, 24, 20], [36, 24, 56, 44], [40, 8, 60, 16]])
SIZED = np.hstack([CORNERS[:, :2], CORNERS[:, 2:] - CORNERS[:, :2]])
CENTRED = np.hstack([(CORNERS[:, :2] + CORNERS[:, 2:]) / 2, SIZED[:, 2:]])
RIGHT = {"coco": SIZED, "bbgt": SIZED, "voc": CORNERS, "dota": CORNERS, "yolo": CENTRED / SIZE}


def prepared(small, label_format, rows, **card):
    """One frame, whose labels have these four numbers each."""
    small.add_frames("test", ["a"], labels=None)
    rows = np.asarray(rows).tolist()
    if label_format == "coco":
        small.put("test.json", coco_labels({1: "a.png"}, rows))
        return small.prepare(labels="{split}.json", **card)["test"]
    if label_format == "voc":
        objects = (tags("bndbox", xmin=a, ymin=b, xmax=c, ymax=d) for a, b, c, d in rows)
        small.put("test/labels/a.xml", voc_labels(*objects))
    else:
        lines = {"yolo": "0 {0} {1} {2} {3}", "bbgt": "person {0} {1} {2} {3} 0"}
        line = lines.get(label_format, "{0} {1} {2} {1} {2} {3} {0} {3} person 0")
        small.put("test/labels/a.txt", "\n".join(line.format(*row) for row in rows))
    return small.prepare(text_labels=label_format, **card)["test"]


@pytest.mark.parametrize("label_format", RIGHT)
def test_boxes_in_their_formats_own_convention_pass(small, label_format):
    assert boxes(prepared(small, label_format, RIGHT[label_format])) == SIZED.tolist()


@pytest.mark.parametrize(
    ("label_format", "rows", "message"),
    [
        *((name, RIGHT[name] / SIZE, "fractions of the image") for name in ("coco", "bbgt", "voc", "dota")),
        ("coco", CENTRED / SIZE, "fractions of the image"),
        ("coco", CORNERS, "look like corners"),
        ("bbgt", CORNERS, "look like corners"),
        ("yolo", CORNERS / SIZE, "look like corners"),
        ("voc", SIZED, "end before they start"),
        ("dota", 10 * CORNERS, "outside their images"),
    ],
)
def test_boxes_in_another_convention_are_refused_unless_the_card_vouches_for_them(small, label_format, rows, message):
    with pytest.raises(InputError, match=f"{message}.* check_boxes: false"):
        prepared(small, label_format, rows)
    assert len(prepared(small, label_format, rows, check_boxes=False).images) == 1


def test_a_box_that_reaches_out_of_the_image_is_clipped(small):
    assert boxes(prepared(small, "coco", [[50, 40, 30, 20], [-5, 2, 30, 30]])) == [[50, 40, 14, 8], [0, 2, 25, 30]]


def test_one_box_among_many_that_was_drawn_backwards_is_kept(small):
    rows = [*np.tile(CORNERS, (4, 1)), [24, 20, 8, 4]]
    assert boxes(prepared(small, "voc", rows))[-1] == [8, 4, 16, 16]
