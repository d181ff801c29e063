import pytest

from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, read_json, read_text
from fusion_heads.yaml_files import read_yaml

ALIASES = "- &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"- &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]\n" for level in range(1, 10)
)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1e-4", 1e-4),
        ("-2.5E3", -2500.0),
        (".5", 0.5),
        ("1_000", 1000),
        ("0", 0),
        ("010", "010"),
        ("12:30", "12:30"),
        ("2024-02-30", "2024-02-30"),
        ("None", None),
        ("'None'", "None"),
        ("no", False),
        ("{<<: {a: 1, b: 2}, a: 3}", {"a": 3, "b": 2}),
    ],
)
def test_yaml_is_read_as_people_mean_it(tmp_path, written, meant):
    (tmp_path / "a.yaml").write_bytes(f"\ufeffkey: {written}\r\n".encode())
    value = read_yaml(tmp_path / "a.yaml")["key"]
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "a: 1\nb: {c: 1, c: 2}", r"a\.yaml:2: the key 'c' is given twice"),
        ("a.yaml", "[" * 60 + "]" * 60, "nested too deeply"),
        ("a.yaml", "[" * 3000 + "]" * 3000, "nested too deeply"),
        ("a.yaml", "&loop [*loop]", "nested too deeply"),
        ("a.yaml", ALIASES, "over 100,000 values"),
        ("a.yaml", "#" * 2**21, "over the limit of 1 MiB"),
        ("a.yaml", "a: \x00", "not plain YAML"),
        ("a.json", "[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ("a.json", "9" * 5000, "thousands of digits"),
        ("a.json", '{"a": 1, "a": 2}', "the key 'a' is given twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_or_with_a_repeated_key_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / name) if name.endswith("yaml") else read_json(tmp_path / name, unique_keys=True)


def test_a_file_over_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="over the limit of 2,048 MiB"):
        read_text(tmp_path / "a.json")


@pytest.mark.parametrize("text", ["ours" + "x" * 9999, "x" * 9999 + "ours", ""])
def test_only_our_own_or_an_empty_file_may_be_replaced(tmp_path, text):
    (tmp_path / "a").write_text(text)
    check_ours(tmp_path / "a", "ours")
    (tmp_path / "a").write_text("theirs")
    with pytest.raises(InputError, match="would be lost"):
        check_ours(tmp_path / "a", "ours")
