"""Between a large scene and the frames that a model sees: the scene resized whole, or its tiles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.images import resized
from fusion_heads.data.manifest import Manifest
from fusion_heads.data.manifest_schema import Image
from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import box_iou, intersection
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import runs
from fusion_heads.structures.names import Names

MERGE_IOU = 0.3  # DOTA's


@dataclass(frozen=True)
class Window:
    """The part of a scene that one frame shows. Boxes are [N, 4]."""

    box: tuple[int, ...]  # x1, y1, x2, y2 in the scene
    size: tuple[int, int]  # the frame's own width and height

    @classmethod
    def whole(cls, width: int, height: int) -> "Window":
        return cls((0, 0, width, height), (width, height))

    @classmethod
    def of_frame(cls, image: Image) -> "Window":
        """A frame that was not cut from a scene is its own scene."""
        size = (image["width"], image["height"])
        return cls(tuple(image.get("part", (0, 0, *size))), size)

    @property
    def scale(self) -> np.ndarray:
        """[4] pixels of the frame for each pixel of the scene, along x, y, x and y."""
        return np.tile(self.size / np.subtract(self.box[2:], self.box[:2]), 2)

    def to_frame(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes - np.tile(self.box[:2], 2)) * self.scale

    def to_scene(self, boxes: np.ndarray) -> np.ndarray:
        return boxes / self.scale + np.tile(self.box[:2], 2)

    def crop(self, scene: np.ndarray, nearest: bool = False) -> np.ndarray:
        """The frame's pixels [h, w, C] from the scene's [H, W, C]. Masks need `nearest`, which blends no values."""
        x1, y1, x2, y2 = self.box
        part = scene[y1:y2, x1:x2]
        if part.shape[1::-1] == self.size:
            return part
        return resized(part, self.size, cv2.INTER_NEAREST_EXACT if nearest else cv2.INTER_AREA)


@dataclass(frozen=True)
class Tiling:
    """Tiles of `size` with `overlap` or, with no overlap given, the whole scene with its longer side at `size`."""

    size: int
    overlap: int | None = None

    def __post_init__(self) -> None:
        if not 32 <= self.size <= 8192 or not 0 <= (self.overlap or 0) <= 0.75 * self.size:
            raise InputError("A tile or resized scene must be 32 to 8,192 pixels, and an overlap at most 3/4 of that.")

    @classmethod
    def of_manifest(cls, manifest: Manifest) -> "Tiling | None":
        """How the manifest's frames were cut from scenes, or None if they were not."""
        info = manifest.coco["info"]
        if "tiling" in info:
            return cls(**info["tiling"])
        if "scenes" not in info:
            return None
        # A manifest of 0.2 does not say, but its frames show it.
        size = max(max(image["width"], image["height"]) for image in manifest.images)
        if not info["scenes"]["tiled"]:
            return cls(size)
        starts = defaultdict(list)
        for image in manifest.images:
            for axis in (0, 1):
                if image["part"][axis] > 0:
                    starts[image["scene"], axis].append(image["part"][axis])
        stride = max((min(own) for own in starts.values()), default=size)
        return cls(size, min(size - stride, size * 3 // 4))

    def windows(self, height: int, width: int) -> list[Window]:
        """Row by row. The last tile of each row and column ends at the scene's edge."""
        if self.overlap is None:
            scale = self.size / max(height, width)
            return [Window((0, 0, width, height), (max(1, round(width * scale)), max(1, round(height * scale))))]
        stride = self.size - self.overlap
        w, h = min(width, self.size), min(height, self.size)
        lefts = [*range(0, width - w, stride), width - w]
        tops = [*range(0, height - h, stride), height - h]
        return [Window((x, y, x + w, y + h), (w, h)) for y in tops for x in lefts]


def merge_windows(windows: Sequence[Window], detections: Sequence[Detections]) -> Detections:
    """One scene's detections, in its pixels, from those of each of its windows, in theirs.

    An object that several windows show keeps its best box. Boxes of one window never remove each other, because
    the detector has already told them apart. Image ids, posteriors and the order of rows stay as they are.
    """
    moved = [_in_scene(own, window) for window, own in zip(windows, detections, strict=True)]
    merged = concatenate(moved)
    window_of = np.arange(len(windows)).repeat([len(own) for own in moved])
    removed: set[int] = set()
    matched: set[tuple[int, int]] = set()  # a row, and a window in which it has met its duplicate
    for better, worse in _duplicate_candidates(windows, merged, window_of).tolist():
        if better not in removed and worse not in removed and (better, window_of[worse]) not in matched:
            removed.add(worse)
            matched.add((better, window_of[worse]))
    return merged[np.delete(np.arange(len(merged)), list(removed))]


def to_scenes(manifest: Manifest, detections: Detections) -> Detections:
    """Detections by the frame ids of `manifest`, in the ids and pixels of its `labels_path`."""
    if "scenes" not in manifest.coco["info"]:
        return detections
    order = np.argsort(detections.image, kind="stable")
    frame_rows = {}
    for start, length in zip(*runs(detections.image[order]), strict=True):
        frame_rows[manifest.positions[detections.image[order[start]]]] = order[start : start + length]
    scenes: dict[str, list[int]] = defaultdict(list)
    for position, image in enumerate(manifest.images):
        scenes[image["scene"]].append(position)

    bare = replace(detections, seen=None, names=None)
    merged = []
    for scene, positions in scenes.items():
        windows = [Window.of_frame(manifest.images[position]) for position in positions]
        own = merge_windows(windows, [bare[frame_rows.get(position, order[:0])] for position in positions])
        merged.append(replace(own, image=np.full(len(own), scene)))

    seen = None
    if detections.seen is not None:
        seen = np.unique([manifest.images[manifest.positions[frame]]["scene"] for frame in detections.seen])
    names = Names({scene: scene for scene in scenes}, manifest.names.classes, manifest.split)
    return replace(concatenate(merged), seen=seen, names=names)


def _in_scene(detections: Detections, window: Window) -> Detections:
    variances = None if detections.variances is None else detections.variances / window.scale**2
    return replace(detections, boxes=window.to_scene(detections.boxes), variances=variances)


def _duplicate_candidates(windows: Sequence[Window], detections: Detections, window_of: np.ndarray) -> np.ndarray:
    """[P, 2] rows, the better first, of one class and two windows, with an IoU over `MERGE_IOU`.

    Pairs come by the falling score of their first row, and then by falling IoU.
    """
    extents = np.array([window.box for window in windows])
    rows = np.split(np.arange(len(detections)), window_of.searchsorted(np.arange(1, len(windows))))
    pairs, ious = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for a, b in np.argwhere(np.triu(intersection(extents[:, None], extents[None]) > 0, 1)):
        of_a = rows[a][intersection(detections.boxes[rows[a]], extents[b]) > 0]
        of_b = rows[b][intersection(detections.boxes[rows[b]], extents[a]) > 0]
        i, j = np.nonzero(detections.labels[of_a, None] == detections.labels[of_b])
        same_class = np.column_stack([of_a[i], of_b[j]])
        iou = box_iou(detections.boxes[same_class[:, 0]], detections.boxes[same_class[:, 1]])
        pairs.append(same_class[iou > MERGE_IOU])
        ious.append(iou[iou > MERGE_IOU])
    by_score = np.argsort(-detections.scores, kind="stable")
    ranks = np.sort(np.argsort(by_score)[np.concatenate(pairs)], axis=1)
    return by_score[ranks[np.lexsort([-np.concatenate(ious), ranks[:, 0]])]]
