import os
import re
import subprocess
import sys
from pathlib import Path

from fusion_heads.late import read_detections


def test_the_tutorial_runs_as_written(tmp_path, data_root, pytestconfig):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (pytestconfig.rootpath / "docs/own-rule.md").read_text(), re.DOTALL)
    (tmp_path / "my_rules.py").write_text("\n\n".join(code for language, code in blocks if language == "python"))
    (tmp_path / "my_study.yaml").write_text(dict(blocks)["yaml"])
    (tmp_path / "mm_configs").symlink_to(pytestconfig.rootpath / "mm_configs")
    script = "".join(code for language, code in blocks if language == "bash")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=env, text=True)
    assert "ok      one vote a source" in output
    assert "\n  vote-table " in output
    assert re.search(r"Epoch\(test\).*AP50: \d", output)
    assert "| mine | noisy-or of rgb + thermal |" in (tmp_path / "my_results.md").read_text()
    assert len(read_detections(tmp_path / "fused.json"))
