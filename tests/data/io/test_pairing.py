import pytest

from fusion_heads.data.io.pairing import in_natural_order, pair_inputs
from fusion_heads.errors import InputError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_numbers_in_names_are_ordered_by_value():
    ordered = ["01", "1", "2", "10", "a/2", "a/10", "b1x", "b1x2", "b10"]
    assert in_natural_order(reversed(ordered)) == ordered


def test_files_pair_across_letter_case_and_suffix(tmp_path):
    touch(tmp_path, "rgb/A10.jpg", "rgb/A9.jpg", "ir/a10.PNG", "ir/a9.tif")
    frames = pair_inputs({"rgb": tmp_path / "rgb", "thermal": tmp_path / "ir"})
    assert [(name, files["thermal"].name) for name, files in frames.items()] == [("A9", "a9.tif"), ("A10", "a10.PNG")]


def test_a_file_that_fits_two_patterns_goes_to_the_closer(tmp_path):
    touch(tmp_path, "a.png", "a_ir.png")
    frames = pair_inputs({"rgb": tmp_path, "thermal": tmp_path / "{name}_ir"})
    assert frames == {"a": {"rgb": tmp_path / "a.png", "thermal": tmp_path / "a_ir.png"}}


def test_a_file_with_no_partner_is_named(tmp_path):
    touch(tmp_path, "rgb/a.png", "ir/a.png", "ir/b.png")
    with pytest.raises(InputError, match=r"ir/b\.png: has no rgb partner"):
        pair_inputs({"rgb": tmp_path / "rgb", "thermal": tmp_path / "ir"})
