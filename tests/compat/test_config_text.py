import pytest
from detectors import config

from fusion_heads.compat.config_text import MAX_CHARACTERS, parse_config_text
from fusion_heads.models.configs import plain


@pytest.mark.parametrize("name", ["demo/late_tiny", "isaid1500/early_distance_r18", "dota/rgb_r50"])
def test_a_configs_text_reads_back_as_the_config(name):
    cfg = config(name)
    assert parse_config_text(cfg.pretty_text) == plain(cfg.to_dict())


def test_code_in_the_text_is_passed_over(tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert parse_config_text(f"import os\n{call}\na = dict(b={call})\nc = dict(d=-1)") == {"c": {"d": -1}}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [None, "a = (", "a = " + "[" * 999 + "]" * 999, "a = 1" + " " * MAX_CHARACTERS],
    ids=lambda text: str(text)[:8],
)
def test_damaged_or_huge_text_says_nothing(text):
    assert parse_config_text(text) == {}
