"""The late-fusion commands need only the packages that docs/install.md names for them."""

import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import numpy as np
from tables import write_labels

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late import Detections, write_detections

PYDANTIC_BRINGS = {"pydantic-core", "annotated-types", "typing-extensions", "typing-inspection"}
SCRIPT = """
import json, sys

for name in json.loads(sys.argv[1]):
    sys.modules.setdefault(name, None)  # importing it now fails, as if it were not installed

from fusion_heads.cli.main import main
from fusion_heads.late.panel.sets import shipped_detections

for line in [
    "calibrate labels.json a.json b.json --out calibration.json",
    "fuse a.json b.json --calibration calibration.json --out fused.json",
    "eval labels.json fused.json --metric coco --against a.json",
    "check-rule stack",
    "rank --data . --rule blend --rule stack --set generated-0",
]:
    assert main(line.split()) == 0, line
# An address with no scheme is refused before any request, and after every import.
assert main(["download", "all", "--out", ".", "--server", "nowhere"]) == 1
shipped_detections("rgb", 0)
"""


def test_the_commands_run_with_every_other_package_missing(tmp_path, pytestconfig):
    [line] = re.findall(r"^pip install (numpy .+)$", (pytestconfig.rootpath / "docs/install.md").read_text(), re.M)
    allowed = {*re.findall(r"[a-z][\w-]+", line), "fusion-heads", *PYDANTIC_BRINGS}
    missing = [
        module
        for module, distributions in packages_distributions().items()
        if not allowed & {name.lower().replace("_", "-") for name in distributions}
    ]
    assert {"torch", "cv2", "yaml"} <= set(missing)

    labels, sources = simulate(40, [SimulatedDetector()] * 2, seed=0)
    objects = Detections(labels.frame, labels.boxes, np.ones(len(labels.boxes)), labels.labels)
    write_labels(tmp_path / "labels.json", objects, images=40)
    for name, source in zip(("a.json", "b.json"), sources, strict=True):
        write_detections(tmp_path / name, source)
    subprocess.run([sys.executable, "-c", SCRIPT, json.dumps(missing)], cwd=tmp_path, check=True)
