import pytest
from small_source import UNSPLIT, names

from fusion_heads.errors import InputError


@pytest.fixture
def drives(small):
    small.add_frames("all", [f"drive{drive}_{frame}" for drive in range(6) for frame in range(12)], size=(8, 8))
    return small


def test_runs_are_consecutive_frames_without_leading_zeros(small):
    small.add_frames("all", range(120), size=(8, 8))
    assert list(map(int, names(small.prepare(**UNSPLIT)["test"]))) == [*range(30, 40), *range(90, 100)]


@pytest.mark.parametrize("video", [r"^drive\d+", r"^(drive\d+)_\d+", r"^(drive|walk)\d+"])
def test_whole_videos_are_held_out(drives, video):
    splits = drives.prepare(**UNSPLIT, video=video)
    held = {split: {name[:6] for name in names(splits[split])} for split in ("val", "test")}
    assert held == {"val": {"drive2"}, "test": {"drive3"}}
    assert len(splits["train"].images) == 48


def test_a_video_that_groups_nothing_gives_way_to_runs(drives):
    assert names(drives.prepare(**UNSPLIT, video="^[^/]+")["test"]) == names(drives.prepare(**UNSPLIT)["test"])


@pytest.mark.parametrize("video", [r"^clip\d+", "^drive[1-5]"])
def test_a_video_that_misses_a_frame_is_refused(drives, video):
    with pytest.raises(InputError, match="does not match the frame drive0_0"):
        drives.prepare(**UNSPLIT, video=video)


def test_a_frame_that_an_earlier_manifest_holds_is_refused(small):
    small.add_frames("test", ["a"])
    small.prepare()
    with pytest.raises(InputError, match="must not overlap"):
        small.prepare(splits={"train": {"folder": "test"}})
