from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.data.tiling import MERGE_IOU, Tiling, Window, merge_windows, to_scenes
from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.detections import Detections, concatenate

LEFT, RIGHT = Window((0, 0, 100, 100), (100, 100)), Window((50, 0, 150, 100), (100, 100))


def detections(boxes, scores, labels=None):
    count = len(scores)
    return Detections(np.ones(count, int), np.array(boxes), np.array(scores), labels or [1] * count)


@pytest.mark.parametrize("tiling", [Tiling(32, 0), Tiling(32, 24), Tiling(50, 7), Tiling(40), Tiling(300, 10)])
def test_windows_cover_the_scene_and_boxes_come_back_from_them(tiling):
    covered, box = np.zeros((70, 111), bool), np.array([[3.0, 5, 20, 31]])
    for window in tiling.windows(70, 111):
        x1, y1, x2, y2 = window.box
        covered[y1:y2, x1:x2] = True
        assert window.crop(np.zeros((70, 111, 5), np.uint8)).shape == (*window.size[::-1], 5)
        np.testing.assert_allclose(window.to_frame(np.array([window.box])), [[0, 0, *window.size]], atol=1e-12)
        np.testing.assert_allclose(window.to_scene(window.to_frame(box)), box, atol=1e-12)
    assert covered.all()


def test_two_overlapping_objects_that_two_tiles_show_stay_two():
    scene = np.array([[60, 10, 80, 30], [64, 10, 84, 30]])
    in_windows = [detections(LEFT.to_frame(scene), [0.9, 0.6]), detections(RIGHT.to_frame(scene), [0.7, 0.8])]
    merged = merge_windows([LEFT, RIGHT], in_windows)
    assert (merged.boxes.tolist(), merged.scores.tolist()) == (scene.tolist(), [0.9, 0.8])


def test_posteriors_stay_and_variances_are_in_the_scenes_pixels():
    halved = Window((0, 0, 200, 200), (100, 100))
    own = replace(detections([[0, 0, 9, 9]], [0.9]), posteriors=np.array([[0.1, 0.9]]), variances=np.ones((1, 4)))
    merged = merge_windows([halved], [own])
    assert (merged.posteriors.tolist(), merged.variances.tolist()) == ([[0.1, 0.9]], [[4, 4, 4, 4]])


def slow_merge(windows, in_windows):
    moved = [replace(own, boxes=window.to_scene(own.boxes)) for window, own in zip(windows, in_windows, strict=True)]
    every = concatenate(moved)
    window_of = [index for index, own in enumerate(moved) for _ in range(len(own))]
    waiting, kept = list(np.argsort(-every.scores)), []
    while waiting:
        kept.append(best := waiting.pop(0))
        for other in set(window_of) - {window_of[best]}:
            rivals = [row for row in waiting if window_of[row] == other and every.labels[row] == every.labels[best]]
            ious = box_iou(every.boxes[rivals], every.boxes[best])
            if rivals and ious.max() > MERGE_IOU:
                waiting.remove(rivals[ious.argmax()])
    return every[np.sort(np.array(kept, int))]


@pytest.mark.parametrize("seed", range(20))
def test_merging_agrees_with_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    windows, in_windows = Tiling(64, 40).windows(90, 110), []
    for _ in windows:
        count = rng.integers(0, 15)
        corners = rng.uniform(0, 34, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(15, 30, (count, 2))])
        in_windows.append(detections(boxes, rng.random(count), rng.integers(1, 3, count).tolist()))
    merged = merge_windows(windows, in_windows)
    assert len(merged) < sum(map(len, in_windows))
    np.testing.assert_array_equal(merged.boxes, slow_merge(windows, in_windows).boxes)


def test_scenes_are_named_and_seen_even_with_no_detection(small):
    small.add_frames("test", ["a", "b"])
    tiles = small.prepare(tiling=Tiling(48, 16))["test"]
    nothing = replace(detections([], []), seen=np.array([3]))
    merged = to_scenes(tiles, nothing)
    assert (len(merged), merged.seen.tolist(), merged.names.frames) == (0, ["b"], {"a": "a", "b": "b"})


@pytest.mark.parametrize("tiling", [Tiling(32), Tiling(32, 20)])
def test_the_tiling_of_a_manifest_that_does_not_state_it_is_read_from_its_frames(small, tiling):
    small.add_frames("test", ["a"])
    manifest = small.prepare(tiling=tiling)["test"]
    del manifest.coco["info"]["tiling"]
    assert Tiling.of_manifest(manifest) == tiling
