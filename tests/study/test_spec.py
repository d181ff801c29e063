from pathlib import Path

import pytest

from fusion_heads import shipped
from fusion_heads.errors import InputError
from fusion_heads.study.spec import load_study

ROWS = """rows:
  rgb: {config: mm_configs/demo/rgb_tiny.py}
  thermal: {config: mm_configs/demo/thermal_tiny.py}
"""


@pytest.fixture
def study(tmp_path):
    def load(text):
        (tmp_path / "s.yaml").write_text(text)
        return load_study(str(tmp_path / "s.yaml"))

    return load


@pytest.mark.parametrize("path", sorted(shipped.STUDIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_study_loads_and_names_its_baseline(path):
    assert load_study(path.stem).spec.baseline


def test_shared_rows_take_their_configs_from_the_studys_folder():
    assert Path(load_study("llvip").row_specs["early"].config) == Path("mm_configs/llvip/early_r50.py")


@pytest.mark.parametrize(
    ("written", "meant"), [("1e-4", 1e-4), ("None", None), ('"(640, 512)"', (640, 512)), ("false", False)]
)
def test_an_option_is_read_as_a_config_would_write_it(study, written, meant):
    assert study(f"cfg_options: {{key: {written}}}\n{ROWS}").spec.cfg_options == {"key": meant}


def test_false_in_quotes_is_false(study):
    assert study(ROWS + '  l: {rule: nms, sources: [rgb], calibrate: "false"}').row_specs["l"].calibrate is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "  rgb: {config: other.py}", r"s\.yaml:4: the key 'rgb' is given twice"),
        (ROWS + "  l: {rule: [nms, wbf], sources: [rgb]}", "row 'l': rule: expected a valid string"),
        (ROWS + "  l: {rule: bayes, sources: [rgb], options: {prior: 0,1}}", "no option '1'"),
        (ROWS + "  l: {rule: context, sources: [rgb], maps: {shift: 0}}", "shortest and longest shift"),
        (ROWS + "  l: 7", "row 'l': expected a mapping"),
        (ROWS + "titel: x", "unknown key 'titel'"),
        (ROWS + "baseline: depth", "baseline names 'depth'"),
        ("", "expected a mapping"),
    ],
)
def test_a_slip_is_refused_with_its_place(study, text, message):
    with pytest.raises(InputError, match=message):
        study(text)
