import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from small_source import coco_labels

from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare import pipeline
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError


def test_the_users_labels_stay_when_the_source_is_the_output_folder(small):
    small.add_frames("train", ["a"], labels=None)
    labels = small.put("train.json", coco_labels({1: "a.png"}))
    before, small.out = labels.read_bytes(), small.root
    with pytest.raises(InputError, match=r"train\.json: was not written by this command"):
        small.prepare(labels="{split}.json")
    assert labels.read_bytes() == before


def test_scene_labels_are_replaced_only_if_a_release_of_ours_wrote_them(small):
    small.add_frames("test", ["a"])
    test = small.prepare(tiling=Tiling(32))["test"]
    unmarked = json.loads(test.labels_path.read_text())
    del unmarked["info"]
    test.labels_path.write_text(json.dumps(unmarked))
    small.prepare(tiling=Tiling(32))
    assert "info" in json.loads(test.labels_path.read_text())

    test.path.unlink()
    test.labels_path.write_text(json.dumps(unmarked))
    with pytest.raises(InputError, match=r"test\.scenes\.json: was not written"):
        small.prepare(tiling=Tiling(32))


def test_a_manifest_that_was_cut_short_can_be_prepared_again(small):
    small.add_frames("test", ["a"])
    path = small.prepare()["test"].path
    path.write_text(path.read_text()[:200])
    small.prepare()
    assert len(load_manifest(small.out, "test").images) == 1


def test_a_second_run_waits_for_the_first_and_spares_its_tiles(small, monkeypatch):
    small.add_frames("test", ["a"])
    card, measure = small.card(tiling=Tiling(32, 8)), pipeline.statistics
    first_has_cut, second_has_spoken = threading.Event(), threading.Event()

    def pause_the_first(manifest):
        if not first_has_cut.is_set():
            first_has_cut.set()
            assert second_has_spoken.wait(30)
        return measure(manifest)

    monkeypatch.setattr(pipeline, "statistics", pause_the_first)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(pipeline.prepare, card, small.root, small.out, small.said.append)
        assert first_has_cut.wait(30)
        pipeline.prepare(card, small.root, small.out, lambda line: second_has_spoken.set())
        first.result()
    load_manifest(small.out, "test").check_files(["rgb"])
    assert len(list(small.out.glob("*.frames"))) == 1
