"""A user's own dataset: three sensors in one folder, with labels in three forms."""

import json

import cv2
import numpy as np
import yaml
from trees import voc_xml

from fusion_heads.data.synthetic.scenes import HEIGHT, WIDTH, scene

CLASSES = ["kite", "tent {{ fileDirname }}", 'it\'s "a" crate']
CARD = {
    "classes": CLASSES,
    "modalities": {
        "rgb": {"files": "frames/{name}", "channels": 3},
        "thermal": {"files": "frames/{name}_ir", "channels": 1},
        "radar": {"files": "radar/{name}.npy", "channels": 2},
    },
    "labels": "yolo/{name}.txt",
}


def write_rig(root, count=12, **card):
    """Returns the card's path."""
    rng, coco = np.random.default_rng(0), {"images": [], "annotations": []}
    coco["categories"] = [{"id": 9 - index, "name": name.upper()} for index, name in enumerate(CLASSES)]
    for folder in ("frames", "radar", "yolo", "voc"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        (rgb, thermal, lines), name = scene(rng, night=number % 2), f"scène {number:02d}"
        thermal = 20_000 + 40 * thermal.astype(np.uint16) + rng.integers(0, 40, thermal.shape, np.uint16)
        cv2.imencode(".png", rgb)[1].tofile(root / f"frames/{name}.PNG")
        cv2.imencode(".tif", thermal)[1].tofile(root / f"frames/{name}_ir.tif")
        np.save(root / f"radar/{name}.npy", rng.normal(size=(HEIGHT, WIDTH, 2)).astype(np.float32))
        (root / f"yolo/{name}.txt").write_text("\n".join(lines))
        rows = [
            (int(k), (x - w / 2) * WIDTH, (y - h / 2) * HEIGHT, w * WIDTH, h * HEIGHT)
            for k, x, y, w, h in np.loadtxt(lines).tolist()
        ]
        (root / f"voc/{name}.xml").write_text(voc_xml([(CLASSES[k], *box) for k, *box in rows], rgb.shape))
        coco["images"].append({"id": f"id{number}", "file_name": f"C:\\rig\\frames\\{name}.png"})
        coco["annotations"] += [{"image_id": f"id{number}", "category_id": 9 - k, "bbox": box} for k, *box in rows]
    (root / "coco.json").write_text(json.dumps(coco))
    (root / "rig.yaml").write_text(yaml.safe_dump(CARD | card, sort_keys=False))
    return root / "rig.yaml"
