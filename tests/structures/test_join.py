import json
from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.data.io.detections import read_detections, save_detections, write_detections
from fusion_heads.errors import InputError
from fusion_heads.late import fuse
from fusion_heads.metrics import Metric, compare, read_labels
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.join import aligned, joined, renumbered
from fusion_heads.structures.names import Names

NUMBERS = [str(number) for number in range(1, 13)]
CLASSES = {1: "person", 2: "small vehicle"}


def perfect(image, names=None, places=None):
    """One object in each frame. Its place in the frame and its class follow from the frame's place in the split."""
    places = np.arange(len(image)) if places is None else np.array(places)
    boxes = np.array([10, 10, 30, 70]) + 40 * places[:, None] * [1, 0, 1, 0]
    return Detections(
        np.array(image), boxes, np.full(len(image), 0.9), 1 + places % 2, seen=np.array(image), names=names
    )


@pytest.fixture
def manifest(tmp_path):
    def write(names, ids=None, split="test", suffixes=("_rgb", "_ir"), classes=CLASSES, tags=None):
        ids = list(ids or range(1, len(names) + 1))
        images = [
            {"id": key, "name": name, "files": {suffix: f"{split}/{name}{suffix}.png" for suffix in suffixes}}
            for key, name in zip(ids, names, strict=True)
        ]
        for image, tag in zip(images, tags or (), strict=False):
            image["tags"] = [tag]
        rows = [
            {"image_id": key, "category_id": list(classes)[place % len(classes)], "bbox": [10 + 40 * place, 10, 20, 60]}
            for place, key in enumerate(ids)
        ]
        info = {"format": "fusion-heads-manifest", "split": split}
        categories = [{"id": key, "name": name} for key, name in classes.items()]
        path = tmp_path / f"{split}.json"
        path.write_text(json.dumps({"info": info, "images": images, "categories": categories, "annotations": rows}))
        return read_labels(path)

    return write


@pytest.fixture
def stored(tmp_path):
    def store(detections, writer=write_detections, name="a.json", **options):
        writer(tmp_path / name, detections)
        return read_detections(tmp_path / name, **options)

    return store


def predicted(stems):
    return perfect(stems, Names({stem: stem for stem in stems}, CLASSES))


def ap50(truth, detections):
    return Metric("coco").score(truth, detections)["AP50"]


@pytest.mark.parametrize("names", [NUMBERS, ["3", "7", "20", "100"], ["a", "b", "c"]], ids=["numbers", "gaps", "words"])
@pytest.mark.parametrize("suffix", ["", "_ir"])
@pytest.mark.parametrize("writer", [save_detections, write_detections])
def test_predictions_meet_their_frames_by_name_or_by_any_sensors_stem(manifest, stored, names, suffix, writer):
    truth = manifest(names, ids=range(len(names), 0, -1))
    assert ap50(truth, stored(predicted([name + suffix for name in names]), writer)) == 100


@pytest.mark.parametrize("suffix", ["", "_ir"])
def test_predictions_fuse_with_a_tests_output_on_its_ids(manifest, stored, suffix):
    truth = manifest(NUMBERS, ids=range(12, 0, -1))
    tested = stored(perfect(list(range(12, 0, -1)), truth.names), save_detections, "tested.json")
    fused = stored(fuse([stored(predicted([name + suffix for name in NUMBERS]), save_detections), tested], "nms"))
    assert (len(fused), fused.names.split, ap50(truth, replace(fused, names=None, origin=None))) == (12, "test", 100)


def test_text_is_a_name_even_where_it_could_be_an_id(manifest, stored):
    truth = manifest(["2", "1"])
    assert joined(stored(perfect(["2"])), truth).image.tolist() == [1]


def test_text_is_an_id_where_no_frame_has_such_a_name(manifest, stored):
    assert joined(stored(perfect(["1", "2"])), manifest(["a", "b"])).image.tolist() == [1, 2]


@pytest.mark.parametrize("names", [["0040", "0050"], NUMBERS[::-1]], ids=["no such ids", "only the stems fit"])
def test_a_whole_number_is_a_stem_where_only_that_reading_fits(manifest, stored, names):
    assert ap50(manifest(names), stored(perfect([int(name) for name in names]))) == 100


def test_a_whole_number_is_otherwise_an_id(manifest, stored):
    assert ap50(manifest(NUMBERS[::-1]), stored(perfect(list(range(1, 13))))) == 100


def test_the_file_names_that_ultralytics_writes_decide(manifest, tmp_path):
    row = {"image_id": 2, "file_name": "2.png", "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.1}
    (tmp_path / "a.json").write_text(json.dumps([row]))
    assert read_detections(tmp_path / "a.json", manifest(["2", "1"])).image.tolist() == [1]


def test_a_stem_that_two_folders_share_needs_its_file(manifest, stored):
    truth = manifest(["day/1", "night/1"])
    with pytest.raises(InputError, match="could be 'day/1' or 'night/1'"):
        joined(stored(predicted(["1_ir"])), truth)
    names = Names({"1_ir": "1_ir"}, CLASSES, files={"1_ir": ["/copy/test/night/1_ir.png"]})
    assert joined(perfect(["1_ir"], names), truth).image.tolist() == [2]


def test_a_frame_of_another_folder_is_not_taken_for_its_namesake(manifest):
    with pytest.raises(InputError, match="'set00/1' is none of"):
        joined(predicted(["set00/1"]), manifest(["set06/1"]))


def test_two_sensors_files_of_one_frame_are_refused_in_one_source(manifest):
    with pytest.raises(InputError, match="'a_ir' and 'a_rgb' are one frame"):
        joined(predicted(["a_ir", "a_rgb"]), manifest(["a"]))


def test_saved_detections_keep_their_frames_when_a_split_is_prepared_again(manifest, stored):
    detections = stored(perfect([1, 2], manifest(["b", "c"]).names), save_detections)
    assert joined(detections, manifest(["a", "b", "c"])).image.tolist() == [2, 3]


def test_a_nameless_saved_file_numbers_frames_in_the_order_of_their_names(manifest, stored):
    detections = stored(replace(perfect([1, 2, 3]), scores=[0.1] * 3, boxes=np.zeros((3, 4))), save_detections)
    assert joined(detections, manifest(["1", "2", "10"])).image.tolist() == [1, 3, 2]
    assert joined(detections, manifest(["a", "b", "c"], ids=[0, 1, 2])).image.tolist() == [0, 1, 2]


@pytest.mark.parametrize("writer", [save_detections, write_detections])
def test_another_split_is_refused_though_its_frames_have_the_same_names(manifest, stored, writer):
    val, test = manifest(["a", "b"], split="val"), manifest(["a", "b"])
    detections = stored(fuse([perfect([1, 2], val.names)], "nms"), writer)
    for use in (
        lambda: ap50(test, detections),
        lambda: compare(Metric("coco"), test, perfect([1, 2]), detections),
        lambda: fuse([perfect([1, 2], test.names), detections]),
    ):
        with pytest.raises(InputError, match="made on the val split"):
            use()
    assert ap50(test, stored(perfect([1, 2], val.names), writer, trust=True)) == 100


def test_classes_meet_by_name_and_posteriors_move_with_them(manifest):
    names = Names({"a": "a"}, {1: "Small_Vehicle", 2: "person"})
    result = joined(replace(perfect(["a"], names), posteriors=[[0.1, 0.7, 0.2]]), manifest(["a"]))
    assert (result.labels.tolist(), result.posteriors.tolist()) == ([2], [[0.1, 0.2, 0.7]])


def test_posteriors_are_dropped_where_a_class_would_take_the_backgrounds_column():
    result = renumbered(replace(perfect([1]), posteriors=[[0.1, 0.7, 0.2]]), {1: 0, 2: 1})
    assert (result.labels.tolist(), result.posteriors) == ([0], None)


def test_a_class_that_the_labels_lack_is_refused_by_its_name(manifest):
    with pytest.raises(InputError, match="'dog' is none of 1 person, 2 small vehicle"):
        joined(perfect(["a"], Names({"a": "a"}, {1: "dog"})), manifest(["a"]))


def test_aligning_adds_the_frames_and_classes_that_only_one_source_has():
    first = perfect([1, 2], Names({1: "a", 2: "b"}, CLASSES))
    second = perfect([1, 2], Names({1: "b", 2: "c"}, {1: "dog", 2: "person"}))
    _, result = aligned([first, second])
    assert [result.names.frames[image] for image in result.image.tolist()] == ["b", "c"]
    assert [result.names.classes[category] for category in result.labels.tolist()] == ["dog", "person"]


def test_sources_with_no_frame_in_common_are_refused(stored):
    rgb = stored(perfect(["1_RGB", "2_RGB"]))
    with pytest.raises(InputError, match="no frame in common: one has '1_RGB' and the other '1_IR'"):
        fuse([rgb, stored(perfect(["1_IR", "2_IR"]), name="b.json")])


def test_a_night_file_that_counts_its_own_frames_meets_the_night(manifest, stored):
    truth = manifest(NUMBERS, ids=range(12), classes={1: "person"}, tags=["day"] * 7 + ["night"] * 5)
    night = replace(perfect(range(5), places=range(7, 12)), labels=[1] * 5)
    scores = Metric("miss-rate").score(truth, stored(night, name="night.txt"))
    assert (scores["day"], round(scores["night"], 6)) == (100, 0)
