"""Small tables and label files for tests, and plain-Python IoU to check the fast code against."""

import json

import numpy as np

from fusion_heads.metrics import read_labels
from fusion_heads.structures.boxes import to_xywh
from fusion_heads.structures.detections import Detections

BOX = [10, 10, 30, 70]


def table(*rows, **columns):
    """Each row is (box, score) or (box, score, image) or (box, score, image, label)."""
    boxes, scores, image, labels = zip(*[(*row, *(0, 1)[len(row) - 2 :]) for row in rows], strict=True)
    return Detections(np.array(image), boxes, scores, labels, **columns)


def crowded(rng, count, images=4, classes=2):
    """Boxes on a coarse grid with coarse scores, so that overlaps and ties are common."""
    corner = 6 + 4 * rng.integers(0, 6, (count, 2))
    boxes = np.hstack([corner, corner + 4 * rng.integers(3, 7, (count, 2)) + [0, 40]])
    scores = rng.integers(1, 20, count) / 20
    return Detections(rng.integers(images, size=count), boxes, scores, 1 + rng.integers(classes, size=count))


def write_labels(path, boxes, images=4, ignore=None, classes=("person", "car")):
    flags = np.zeros(len(boxes), bool) if ignore is None else ignore
    rows = zip(boxes.image.tolist(), boxes.labels.tolist(), to_xywh(boxes.boxes).tolist(), flags, strict=True)
    coco = {
        "info": {},
        "images": [{"id": image, "width": 640, "height": 512} for image in range(images)],
        "categories": [{"id": key, "name": name} for key, name in enumerate(classes, 1)],
        "annotations": [
            {"id": n, "image_id": i, "category_id": k, "bbox": b, "area": b[2] * b[3], "iscrowd": int(flag)}
            for n, (i, k, b, flag) in enumerate(rows, 1)
        ],
    }
    path.write_text(json.dumps(coco))
    return read_labels(path)


def shared_area(a, b):
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def iou(a, b):
    return shared_area(a, b) / (shared_area(a, a) + shared_area(b, b) - shared_area(a, b))


def rows_of(detections):
    """(image, label, score, box) for each detection, best first within each image and class."""
    rows = zip(
        detections.image.tolist(),
        detections.labels.tolist(),
        detections.scores.tolist(),
        detections.boxes.tolist(),
        strict=True,
    )
    return sorted(rows, key=lambda row: (row[0], row[1], -row[2], row[3][::-1]))


def assert_same_rows(detections, expected, tolerance=1e-9):
    def flat(rows):
        values = [[image, label, *box, score] for image, label, score, box in rows]
        return np.array(sorted(values, key=lambda row: [round(value, 4) for value in row])).reshape(-1, 7)

    np.testing.assert_allclose(flat(rows_of(detections)), flat(expected), atol=tolerance)
