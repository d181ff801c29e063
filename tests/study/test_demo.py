from fusion_heads.cli.main import main


def test_the_demo_writes_a_table_and_pictures_and_says_that_its_data_is_generated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("fusion_heads.study.demo.FRAMES", {"train": 4, "val": 2})
    assert main(["demo", "--out", str(tmp_path)]) == 0
    report = (tmp_path / "demo.md").read_text()
    assert "Generated data" in report
    assert report in capsys.readouterr().out
    assert all(f"| {row} |" in report for row in ("rgb", "thermal", "early", "middle", "late-pool", "late-bayes"))
    assert len(list((tmp_path / "pictures").glob("*.png"))) == 2
