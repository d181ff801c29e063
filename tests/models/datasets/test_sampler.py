from collections import Counter

import pytest
from mmdet.datasets.samplers import ClassAwareSampler

from fusion_heads.models.datasets.sampler import BalancedSampler


class Frames(list):
    """Each frame is the list of its labels."""

    metainfo = {"classes": ("common", "rare")}  # noqa: RUF012

    def get_cat_ids(self, index):
        return self[index]


def test_without_empty_frames_it_draws_what_mmdetections_sampler_draws():
    frames = Frames([[0]] * 20 + [[0, 1]] * 3)
    assert list(BalancedSampler(frames, seed=4)) == list(ClassAwareSampler(frames, seed=4))


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.parametrize("empty", [1, 20])
def test_each_empty_frame_is_drawn_once_an_epoch(empty, processes, monkeypatch):
    frames = Frames([[]] * empty + [[0]] * 9 + [[1]])
    drawn = Counter()
    for rank in range(processes):
        place = (rank, processes)
        monkeypatch.setattr("mmdet.datasets.samplers.class_aware_sampler.get_dist_info", lambda place=place: place)
        drawn.update(BalancedSampler(frames, seed=0))
    assert [drawn[index] for index in range(empty)] == [1] * empty
    assert drawn[len(frames) - 1] > 1


def test_frames_that_are_all_empty_are_all_drawn():
    assert sorted(BalancedSampler(Frames([[]] * 5), seed=0)) == [0, 1, 2, 3, 4]
