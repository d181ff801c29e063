import json
import shutil

import pytest

from fusion_heads.errors import InputError
from fusion_heads.study.report import render


@pytest.fixture
def folder(tmp_path, pytestconfig):
    return shutil.copytree(pytestconfig.rootpath / "benchmark/records/msrs", tmp_path / "msrs")


def rgb_record(folder):
    return json.loads((folder / "rgb.seed0.json").read_text())


def test_seeds_give_a_spread_and_a_test_score_needs_them_all(folder):
    record = rgb_record(folder) | {"seed": 1}
    first = record["scores"]["val"]["values"]["AP50"]
    record["scores"]["val"]["values"]["AP50"] += 2
    del record["scores"]["test"]
    (folder / "rgb.seed1.json").write_text(json.dumps(record))
    assert f"| {first + 1:.1f} ± 1.4 | not scored |" in render(folder.parent, folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1, "recipe": {}}, "another recipe"),
        ({"scores": {"val": {"data": "other"}}}, "other data"),
        ({"weights": ["other"]}, "other checkpoints"),
    ],
)
def test_old_and_new_records_are_not_mixed(folder, change, cause):
    record = rgb_record(folder) | change
    (folder / f"rgb.seed{record['seed']}.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=cause):
        render(folder.parent, folder)
