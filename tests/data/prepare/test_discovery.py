import pytest
from small_source import names, voc_labels

from fusion_heads.errors import InputError


def test_roboflows_valid_folder_is_the_validation_split(small):
    small.add_frames("train", ["a"])
    small.add_frames("valid", ["b"])
    assert names(small.prepare()["val"]) == ["b"]


def test_a_folder_of_images_that_no_split_reads_is_named(small):
    small.add_frames("train", ["a"])
    small.add_frames("holdout", ["b"])
    small.put("notes/readme.txt", "no images here")
    small.prepare()
    assert [line[:36] for line in small.said if "not read" in line] == ["The images in holdout were not read."]


def test_a_yolo_image_with_no_label_file_is_background_and_is_reported(small):
    small.add_frames("test", ["a"])
    small.add_frames("test", ["b"], labels=None)
    test = small.prepare()["test"]
    assert (names(test), len(test.coco["annotations"])) == (["a", "b"], 1)
    assert any("count as background" in line and "b.png" in line for line in small.said)


def test_mostly_missing_labels_are_refused_unless_the_card_says_background(small):
    small.add_frames("test", ["a"])
    small.add_frames("test", ["b", "c"], labels=None)
    with pytest.raises(InputError, match=r"b\.png: has no labels .* background: true"):
        small.prepare()
    assert len(small.prepare(background=True)["test"].images) == 3


def test_a_missing_voc_file_is_not_background(small):
    small.add_frames("test", ["a", "b"], labels=None)
    small.put("test/labels/a.xml", voc_labels())
    with pytest.raises(InputError, match=r"b\.png: has no labels"):
        small.prepare()


def test_a_misnamed_label_file_does_not_make_its_image_background(small):
    small.add_frames("test", ["a", "b"])
    (small.root / "test/labels/b.txt").rename(small.root / "test/labels/b.png.txt")
    with pytest.raises(InputError, match=r"b\.png\.txt: has no rgb partner"):
        small.prepare()


@pytest.mark.parametrize("labels", ["{split}/labels/{name}", "{split}/labels/{name}.json"])
def test_labelme_is_refused_by_name(small, labels):
    small.add_frames("test", ["a"], labels=None)
    small.put("test/labels/a.json", {"version": "5.0", "shapes": [], "imagePath": "a.png"})
    with pytest.raises(InputError, match=r"labelme.* Export"):
        small.prepare(labels=labels)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("classes.txt", "0 {}\n1 {}\n"),
        ("test/classes.txt", "{}\r\n{}\r\n"),
        ("test/labels/classes.txt", "{}\n{}\n"),
        ("obj.names", "{}\n{}\n"),
        ("test/_darknet.labels", "{}\n{}\n"),
        ("data.yaml", "nc: 3\nnames: [{}, {}, unused]\n"),
        ("Dataset.YML", "names:\n  0: {}\n  1: {}\n"),
    ],
)
def test_a_class_list_must_number_the_classes_as_the_card_does(small, file, text):
    small.add_frames("test", ["a"])
    small.put(file, text.format("Pedestrian", "Car"))
    assert names(small.prepare(spellings={"person": "pedestrian"})["test"]) == ["a"]
    small.put(file, text.format("car", "person"))
    with pytest.raises(InputError, match=f"{file}: class 0 is 'car'"):
        small.prepare()


def test_keypoints_are_not_read_as_outlines(small):
    small.add_frames("test", ["a"], labels="0 .5 .5 .2 .2 .5 .5")
    small.put("data.yaml", "names: [person]\nkpt_shape: [1, 2]\n")
    with pytest.raises(InputError, match="pose labels"):
        small.prepare()
