import numpy as np
import pytest
import torch
from detectors import batch, build, config

from fusion_heads.late import Calibration
from fusion_heads.late.calibration.score_maps import ScoreMap
from fusion_heads.models.detectors.instances import to_detections


@pytest.mark.parametrize(("rule", "taken_alone"), [(None, True), ("pool", False)])
def test_with_no_rule_the_calibration_chooses_for_each_class_by_its_name(data_root, tmp_path, rule, taken_alone):
    unchanged = [ScoreMap(name, margins=False) for name in ("rgb", "thermal")]
    classes = {1: "block", 2: "triangle", 3: "diamond"}  # the model's, reversed
    Calibration(unchanged, {"pool": {}}, alone={1: 1}, classes=classes).save(tmp_path / "calibration.json")
    cfg = config("demo/late_tiny", model__rule=rule, model__calibration=str(tmp_path / "calibration.json"))
    cfg.model.test_cfg.rcnn.max_per_img = 200
    model = build(cfg).eval()
    data = model.data_preprocessor(batch(cfg, "val", 1))

    def class_counts(detector):
        with torch.no_grad():
            [sample] = detector(**data, mode="predict")
        return np.bincount(to_detections(sample.pred_instances, 0).labels, minlength=4)[1:]

    rgb, thermal = map(class_counts, model.members.values())
    assert rgb.all()
    expected = rgb + thermal
    if taken_alone:
        expected[2] = thermal[2]
    assert class_counts(model).tolist() == expected.tolist()
