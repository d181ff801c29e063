import numpy as np
import pytest
from small_source import coco_labels

from fusion_heads.data.layers import unpacked
from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.maps.views import manifest_masks

MASK = np.zeros((48, 64), np.uint8)
MASK[11:21, 13:33] = 255


def test_a_frame_with_no_file_in_any_class_folder_has_empty_masks(small):
    small.add_frames("test", ["a", "b"])
    small.put("masks/test/car/a.jpg", MASK)
    test = small.prepare(masks=small.root / "masks")["test"]
    assert [test.read(image, "masks").sum() for image in test.images] == [2 * 200, 0]


@pytest.mark.parametrize("name", ["a_mask", "mask-a"])
def test_a_misnamed_mask_is_not_taken_for_an_empty_one(small, name):
    small.add_frames("test", ["a", "b"])
    small.put("masks/test/person/b.png", MASK)
    small.put(f"masks/test/car/{name}.png", MASK)
    with pytest.raises(InputError, match=rf"{name}\.png: no frame has this name"):
        small.prepare(masks=small.root / "masks")


@pytest.mark.parametrize("fault", [None, "other-image"])
def test_simulated_shifts_follow_a_frames_position_and_not_its_id(small, fault):
    def shifted(ids):
        small.put("test.json", coco_labels(dict(zip(ids, "abc", strict=True))))
        test = small.prepare(masks=small.root / "masks", labels="{split}.json")["test"]
        return [view.read()[2] for [view] in manifest_masks(test, Misalignment(SHIFT, fault)).values()]

    small.add_frames("test", "abc", labels=None)
    for offset, name in enumerate("abc"):
        small.put(f"masks/test/car/{name}.png", np.roll(MASK, offset))
    np.testing.assert_array_equal(shifted(["x", "q", "m"]), shifted([1, 2, 3]))
    if fault is None:
        np.testing.assert_array_equal(shifted([0, 7, 9])[0], Misalignment(SHIFT).apply(2 * (MASK > 0), 2, 1)[2])


@pytest.mark.parametrize("count", [1, 20, 40, 60, 70])
def test_any_number_of_layers_that_are_no_class_is_kept_beside_a_label_image(small, count):
    small.add_frames("test", ["a"])
    small.put("masks/test/a.png", MASK // 255 * 2)
    for layer in range(count):
        small.put(f"masks/test/layer{layer:02}/a.png", np.roll(MASK, layer))
    test = small.prepare(masks=small.root / "masks")["test"]
    assert test.layers == ["person", "car", *(f"layer{layer:02}" for layer in range(count))]
    masks = unpacked(test.read(test.images[0], "masks"))
    assert list(masks) == list(range(2, count + 3))
    np.testing.assert_array_equal(list(masks.values()), [np.roll(MASK, step) > 0 for step in (0, *range(count))])


def test_the_images_are_not_taken_for_a_layer(small):
    small.add_frames("test", ["a"])
    with pytest.raises(InputError, match="its folder rgb would be read as a mask"):
        small.prepare(masks=small.root)
