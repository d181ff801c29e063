"""The formats with a file for each frame."""

import math

import pytest
from small_source import SmallSource, boxes, tags, voc_labels

from fusion_heads.data.io import annotations
from fusion_heads.data.io.annotations.label import LabelledFrame
from fusion_heads.errors import InputError

FRAME = LabelledFrame(height=100, width=200, classes=["person"])
UPRIGHT = tags("bndbox", xmin=20, ymin=10, xmax=60, ymax=30)
TURNED = tags("bndbox", xmin=30, ymin=0, xmax=50, ymax=40)


def read(tmp_path, label_format, content):
    path = tmp_path / f"a{annotations.FORMATS[label_format]}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return annotations.read_label_file(path, label_format, FRAME)


@pytest.mark.parametrize(
    ("label_format", "content"),
    [
        ("yolo", "0 .2 .2 .2 .2"),
        ("yolo", "0 .1 .1 .3 .2 .2 .3"),
        ("yolo", "Exported outlines\r\n0,.1,.2,.2,.1,.3,.2,.2,.3\r\n"),
        ("bbgt", "% bbGt version=3\nperson 20 10 40 20 0 0 0 0 0 0 0"),
        ("dota", "gsd:1\n20 20 40 10 60 20 40 30 person 0"),
        ("voc", voc_labels(UPRIGHT)),
        ("voc", voc_labels(tags("part", bndbox="<x>1</x><y>1</y><w>2</w><h>2</h>") + UPRIGHT)),
        ("voc", voc_labels(tags("bndbox", x=20, y=10, w=40, h=20))),
        ("voc", voc_labels(tags("polygon", x1=20, y1=20, x2=40, y2=10, x3=60, y3=20, x4=40, y4=30))),
        ("voc", voc_labels(f"<polygon>{tags('pt', x=20, y=30)}{tags('pt', x=60, y=10)}</polygon>")),
        ("voc", voc_labels(tags("robndbox", cx=40, cy=20, w=20, h=40, angle=math.pi / 2))),
        ("voc", voc_labels(f"{TURNED}<attributes>{tags('attribute', name='rotation', value=90)}</attributes>")),
    ],
)
def test_every_way_of_writing_a_box_gives_that_box(tmp_path, label_format, content):
    [label] = read(tmp_path, label_format, content)
    assert (label.name, label.box) == ("person", pytest.approx((20, 10, 60, 30), abs=1e-12))


def test_yolo_boxes_and_outlines_may_share_a_file(tmp_path):
    labels = read(tmp_path, "yolo", "0 .5 .5 .5 .5\n\n0 0 0 .5 0 .5 .5\n")
    assert [(one.where[-1], one.box) for one in labels] == [("1", (50, 25, 150, 75)), ("3", (0, 0, 100, 50))]


@pytest.mark.parametrize(
    ("label_format", "content", "message"),
    [
        ("yolo", "0 .2 .2 .2 .2 .9", "confidence"),
        ("yolo", "0 0,1 0,1 0,1 0,1", "decimal mark"),
        ("yolo", "0 20 10 60 10 60 30", "fractions"),
        ("yolo", "19.0 14.0 0.0 1 1 0 8 30 30 8 8 8 20 20", "VEDAI.* Export"),
        ("yolo", "20 20 40 10 60 20 40 30 person 0", "text_labels: dota"),
        ("bbgt", "person 10,5 20,5 30 20 0", "decimal mark"),
        ("voc", "<annotations><image/></annotations>", "CVAT.* Export"),
        ("voc", voc_labels(tags("polygon", x1=20, y1=20, x2=40)), "<polygon>"),
        ("voc", '<?xml version="1.0" encoding="gb2312"?><annotation>车</annotation>'.encode("gb2312"), "as UTF-8"),
    ],
)
def test_what_is_not_read_is_refused_with_its_cause(tmp_path, label_format, content, message):
    with pytest.raises(InputError, match=rf"a\.(txt|xml).*{message}"):
        read(tmp_path, label_format, content)


NEW_FORMAT = """
from fusion_heads.data.io.annotations.label import Label, numbers
from fusion_heads.data.io.text import named_rows


def read_boxes(path, frame):
    return [Label(where, row[0], tuple(numbers(where, row[1:], "x1 y1 x2 y2", 4))) for where, row in named_rows(path)]
"""


def test_a_new_format_takes_one_module_and_one_entry(tmp_path, monkeypatch):
    (tmp_path / "corner_rows.py").write_text(NEW_FORMAT)
    monkeypatch.setattr(annotations, "__path__", [*annotations.__path__, str(tmp_path)])
    monkeypatch.setitem(annotations.FORMATS, "corner_rows", ".csv")
    source = SmallSource(tmp_path)
    source.add_frames("test", ["a"], labels=None)
    source.put("test/labels/a.csv", "car,8,8,30,20\n")
    assert boxes(source.prepare(text_labels="corner_rows")["test"]) == [[8, 8, 22, 12]]
