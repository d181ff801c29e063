from pathlib import Path

from fusion_heads.cli.main import main
from fusion_heads.models.configs import read_config


def test_the_copy_resolves_as_the_original_and_is_never_overwritten(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = Path("mm_configs/msrs/early_r18.py")
    original = read_config(config).to_dict()
    assert main(["configs"]) == 0
    assert list(Path().iterdir()) == [Path("mm_configs")]
    assert read_config(config.resolve()).to_dict() == original
    config.write_text("mine")
    assert main(["configs"]) == 1
    assert "is there already" in capsys.readouterr().err
    assert config.read_text() == "mine"
