import pytest
import torch
from detectors import build, config

from fusion_heads.models.engine.checkpoints import load_weights

COCO_LIKE = ["person", "bicycle", "car", "traffic light"]
# Each detector's layers with rows by class, and how many anchors and rows a class has in them.
LAYERS = {
    "demo/early_rtmdet": {"bbox_head.rtm_cls.2.weight": (1, 1)},
    "demo/early_yolox": {"bbox_head.multi_level_conv_cls.1.bias": (1, 1)},
    "demo/early_dino": {"bbox_head.cls_branches.1.weight": (1, 1), "dn_query_generator.label_embedding.weight": (1, 1)},
    "demo/early_cascade_rcnn": {"roi_head.bbox_head.2.fc_cls.weight": (1, 1)},
    "msrs/early_retina_r18": {"bbox_head.retina_cls.weight": (6, 1)},
    "demo/early_tiny": {"roi_head.bbox_head.fc_cls.bias": (1, 1), "roi_head.bbox_head.fc_reg.weight": (1, 4)},
}


def detector(name, classes):
    cfg = config(name, model__classes=classes, model__backbone__init_cfg=None)
    if name == "demo/early_tiny":
        cfg.model.roi_head.bbox_head.reg_class_agnostic = False
    return build(cfg)


@pytest.mark.parametrize("classes", [["Car", "deer", "People"], ["Car", "deer", "People", "Traffic_Light"]])
@pytest.mark.parametrize("name", LAYERS)
def test_each_class_starts_from_the_rows_of_its_name(tmp_path, name, classes):
    saved = detector(name, COCO_LIKE).state_dict()
    saved |= {key: torch.randn_like(saved[key]) for key in LAYERS[name]}
    torch.save({"state_dict": saved, "meta": {"dataset_meta": {"classes": COCO_LIKE}}}, tmp_path / "w.pth")
    model = detector(name, classes)
    initial = {key: model.state_dict()[key].clone() for key in LAYERS[name]}
    load_weights(model, str(tmp_path / "w.pth"), fine_tune=True)
    for key, (anchors, rows) in LAYERS[name].items():
        now, before, source = (
            state[key].unflatten(0, (anchors, -1, rows)) for state in (model.state_dict(), initial, saved)
        )
        assert now[:, 0].equal(source[:, 2])
        assert now[:, 1].equal(before[:, 1])
        assert now[:, 2].equal(source[:, 0])
        if "fc_cls" in key:
            assert now[:, -1].equal(source[:, -1])  # the background
