import pytest

from fusion_heads import shipped
from fusion_heads.data.prepare.card import load_card
from fusion_heads.errors import InputError

TEXT = """\
classes: [person, car]
labels: "labels/{name}"
modalities:
  thermal: {files: "ir/{name}", channels: 1}
"""


def loaded(tmp_path, text):
    (tmp_path / "card.yaml").write_text(text)
    return load_card(str(tmp_path / "card.yaml"))


def test_every_shipped_card_loads():
    names = [path.stem for path in shipped.CARDS.glob("*.yaml")]
    assert names
    assert [load_card(name).name for name in names] == names


def test_slips_with_one_meaning_are_read_as_meant(tmp_path):
    text = TEXT.replace("[person, car]", "{1: car, 0: person}")
    text += '  nir: {files: "nir/{name}", channels: 1, optional: "false"}\n'
    card = loaded(tmp_path, text + "about: 2024-02-30\ntags: {night: [010, 7]}\nsplits:\n  test:\n")
    assert card.classes == ["person", "car"]
    assert card.modalities["nir"].optional is False
    assert card.tags == {"night": ["010", "7"]}
    assert list(card.splits) == ["test"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a mapping"),
        (TEXT + '  thermal: {files: "nir/{name}", channels: 1}\n', "'thermal' is given twice"),
        (TEXT.replace("classes", "clases"), "Did you mean 'classes'"),
        (TEXT.replace("[person, car]", "person, car"), "classes: expected a valid list"),
        (TEXT.replace("channels: 1", "channels: 1, bands: [0, 1]"), "modalities.thermal: bands must list one band"),
        (TEXT.replace("channels: 1", "channels: 1, dtype: float"), "modalities.thermal.dtype: expected 'uint8'"),
        (TEXT.replace('"labels/{name}"', "annotations.xml"), "CVAT.* Export the labels as COCO"),
        (TEXT + "spellings: {truck: lorry}", "'truck' is not one of the classes"),
        (TEXT + "spellings: {car: Person}", "different names"),
        (TEXT + "text_labels: kitti", "one of yolo, bbgt, dota"),
        (TEXT + "mask_colours: {car: [0, 0, 1]}", "every class"),
        (TEXT + "classes_: !!python/object/apply:os.getcwd []", "not plain YAML"),
    ],
)
def test_a_slip_is_named_with_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"card\.yaml.*{message}"):
        loaded(tmp_path, text)
