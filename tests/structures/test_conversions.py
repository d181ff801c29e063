"""Other libraries' results. Ultralytics and supervision are no dependencies, so stand-ins have their attributes."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fusion_heads.errors import InputError
from fusion_heads.late import (
    from_supervision,
    from_torchvision,
    from_ultralytics,
    fuse,
    to_supervision,
    to_torchvision,
    to_ultralytics,
)

LEFT, RIGHT = [10.0, 10, 30, 70], [100.0, 10, 160, 50]


class Results:
    def __init__(self, orig_img, path, names, boxes):
        self.orig_img, self.orig_shape, self.path, self.names = orig_img, (80, 200), path, names
        self.boxes = SimpleNamespace(xyxy=boxes[:, :4], conf=boxes[:, 4], cls=boxes[:, 5], data=boxes)


class Supervision(SimpleNamespace):
    def __init__(self, xyxy, **columns):
        super().__init__(xyxy=xyxy, **columns)

    def __len__(self):
        return len(self.xyxy)


@pytest.fixture(autouse=True)
def _stand_ins(monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics.engine.results", SimpleNamespace(Results=Results))
    monkeypatch.setitem(sys.modules, "supervision", SimpleNamespace(Detections=Supervision))


def yolo(path, *rows, names=("person", "car")):
    return Results(None, path, dict(enumerate(names)), torch.tensor(rows).reshape(-1, 6))


def test_three_libraries_with_their_own_class_lists_fuse_by_name():
    first = from_ultralytics(yolo("rgb.jpg", [*LEFT, 0.5, 0], [*RIGHT, 0.5, 1]))
    output = {
        "boxes": torch.tensor([LEFT], requires_grad=True),
        "scores": torch.tensor([0.75]),
        "labels": torch.tensor([3]),
    }
    second = from_torchvision(output, ["__background__", "car", "N/A", "Person"])
    names = {"class_name": np.array(["car", "dog"])}
    columns = dict(confidence=np.array([0.625, 0.25]), class_id=np.array([0, 1]), data=names)
    third = from_supervision(Supervision(np.array([RIGHT, RIGHT]), **columns))
    [fused] = to_supervision(fuse([first, second, third], "nms"))
    assert fused.data["class_name"].tolist() == ["person", "car", "dog"]
    assert fused.confidence.tolist() == [0.75, 0.625, 0.25]
    assert fused.xyxy.tolist() == [LEFT, RIGHT, RIGHT]


def test_two_sensors_files_of_one_frame_are_one_frame():
    sources = [from_ultralytics([yolo(path, [*LEFT, 0.5, 0])]) for path in ("rgb.jpg", "thermal.jpg")]
    assert len(fuse(sources, "nms")) == 1


def test_frames_keep_their_order_and_empty_ones_their_place():
    results = [yolo("b.jpg", [*RIGHT, 0.5, 1]), yolo("c.jpg"), yolo("a.jpg", [*LEFT, 0.25, 0])]
    fused = fuse([from_ultralytics(results), from_ultralytics(results[::-1])], "nms")
    back = to_ultralytics(fused, results)
    assert [own.boxes.data.tolist() for own in back] == [own.boxes.data.tolist() for own in results]
    assert (back[2].path, back[2].names) == ("a.jpg", {0: "person", 1: "car"})
    assert [own["labels"].tolist() for own in to_torchvision(fused)] == [[2], [], [1]]


def test_folders_with_no_name_in_common_need_frames():
    results = {sensor: [yolo(f"{n}_{sensor}.jpg", [*LEFT, 0.5, 0]) for n in "ab"] for sensor in ("rgb", "ir")}
    with pytest.raises(InputError, match="no frame in common"):
        fuse([from_ultralytics(own) for own in results.values()])
    assert fuse([from_ultralytics(own, frames=["a", "b"]) for own in results.values()]).image.tolist() == ["a", "b"]


def test_the_frames_of_a_video_are_told_apart_by_place():
    assert from_ultralytics(yolo("clip.mp4", [*LEFT, 0.5, 0]) for _ in range(3)).image.tolist() == [1, 2, 3]


def test_a_torchvision_list_without_the_background_is_refused():
    with pytest.raises(InputError, match="background"):
        from_torchvision({"boxes": [LEFT], "scores": [0.5], "labels": [2]}, ["person", "car"])
