"""The sets of the panel, read from a data folder and from the detections that ship with the package."""

import gzip
import itertools
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fusion_heads import shipped
from fusion_heads.data.io.annotations import yolo
from fusion_heads.data.io.annotations.label import LabelledFrame
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.synthetic.detections import random_detector, simulate
from fusion_heads.metrics import Labels, Metric, read_labels
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.join import joined
from fusion_heads.structures.names import Names

PANEL = shipped.ROOT / "benchmark" / "panel"
KAIST, KITTI, MSRS = "kaist-detections", "kitti-detections", "msrs391"  # folders, and the names of their downloads
MULTIMODAL = ("TFDet", "CFR", "GAFF", "MLPD", "MBNet", "MSDS-RCNN")
SENSORS = ("YOLOv3-rgb", "YOLOv3-thermal")
MSRS_SEEDS = (0, 1, 2)
MSRS_SIZE = (640, 480)
Sources = dict[str, Detections]


@dataclass(frozen=True)
class PanelSet:
    """Labels, and one or more combinations of detectors on them. The set's score is the mean over those."""

    name: str
    about: str
    metric: Metric
    labels: Labels
    combinations: Sequence[Sources]
    is_sensor_pair: bool = False


def real_sets(data: Path) -> tuple[list[PanelSet], list[str]]:
    """The sets whose folder is in `data`, and the downloads that would give the rest."""
    readers: dict[str, tuple[str, Callable[[Path], list[PanelSet]]]] = {
        KAIST: ("KAIST_annotation.json", _kaist),
        KITTI: ("labels.json", _kitti),
        MSRS: ("val/labels", _msrs),
    }
    sets, missing = [], []
    for name, (labels, read) in readers.items():
        if (data / name / labels).exists():
            sets += read(data / name)
        else:
            missing.append(name)
    return sets, missing


def generated_sets(count: int = 4, frames: int = 600) -> list[PanelSet]:
    """Simulated detectors of random habits. Every fourth set has three of them, and the others two."""
    rng, sets = np.random.default_rng(0), []
    for seed in range(count):
        detectors = [random_detector(rng) for _ in range(3 if seed % 4 == 3 else 2)]
        labels, sources = simulate(frames, detectors, seed, classes=2)
        named = {f"detector {index}": source for index, source in enumerate(sources, 1)}
        about = f"{len(sources)} simulated detectors on {frames} generated frames"
        sets.append(PanelSet(f"generated-{seed}", about, Metric("coco"), labels, [named]))
    return sets


def _kaist(folder: Path) -> list[PanelSet]:
    labels = read_labels(folder / "KAIST_annotation.json")

    @cache
    def source(name: str) -> Detections:
        return read_detections(folder / f"{name}.txt", labels, probabilities=True)

    def panel_set(name: str, about: str, combinations: Sequence[Sequence[str]], sensors: bool = False) -> PanelSet:
        sources = [{detector: source(detector) for detector in detectors} for detectors in combinations]
        return PanelSet(name, about, Metric("miss-rate"), labels, sources, sensors)

    pairs = list(itertools.combinations(MULTIMODAL, 2))
    unequal = [("TFDet", weak) for weak in SENSORS]
    return [
        panel_set("kaist-sensors", "YOLOv3 on RGB with YOLOv3 on thermal", [SENSORS], sensors=True),
        panel_set("kaist-pairs", "the 15 pairs of six multimodal detectors", pairs),
        panel_set("kaist-six", "six multimodal detectors at once", [MULTIMODAL]),
        panel_set("kaist-unequal", "TFDet, the strongest detector, with each weak YOLOv3", unequal),
    ]


def _kitti(folder: Path) -> list[PanelSet]:
    labels = read_labels(folder / "labels.json")
    sources = {name: read_detections(folder / f"{name}.json", labels, True) for name in ("camera", "lidar")}
    return [PanelSet("kitti", "a camera detector with a LiDAR detector", Metric("coco"), labels, [sources], True)]


def _msrs(folder: Path) -> list[PanelSet]:
    seeds = {seed: {name: shipped_detections(name, seed) for name in ("rgb", "thermal")} for seed in MSRS_SEEDS}
    names = seeds[0]["rgb"].names
    assert names is not None
    labels, sets = _msrs_labels(folder / "val" / "labels", names), []
    for seed, sources in seeds.items():
        on_labels = {name: joined(source, labels) for name, source in sources.items()}
        about = f"our RGB and thermal Faster R-CNN on MSRS validation, seed {seed}"
        sets.append(PanelSet(f"msrs-seed{seed}", about, Metric("coco"), labels, [on_labels], True))
    return sets


def shipped_path(sensor: str, seed: int) -> Path:
    return PANEL / f"msrs-{sensor}.val.seed{seed}.json.gz"


def shipped_detections(sensor: str, seed: int) -> Detections:
    packed = shipped_path(sensor, seed)
    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder, packed.stem)
        unpacked.write_bytes(gzip.decompress(packed.read_bytes()))
        return read_detections(unpacked)


def _msrs_labels(folder: Path, names: Names) -> Labels:
    """The YOLO labels of the frames that our detectors saw. No image is needed, because all have one size."""
    width, height = MSRS_SIZE
    categories = {name: category for category, name in names.classes.items()}
    frame = LabelledFrame(height, width, list(categories))
    objects = [
        (index, label)
        for index, name in enumerate(names.frames.values())
        for label in yolo.read_boxes(folder / f"{name}.txt", frame)
    ]
    images = np.array(list(names.frames))
    return Labels(
        path=folder,
        classes=dict(names.classes),
        images=images,
        sizes=np.tile([float(width), float(height)], (len(images), 1)),
        videos=np.arange(len(images)),
        tags={},
        frame=np.array([index for index, _ in objects], dtype=np.int64),
        boxes=np.reshape([label.box for _, label in objects], (-1, 4)).clip(0, [width, height, width, height]),
        labels=np.array([categories[label.name] for _, label in objects], dtype=np.int64),
        ignore=np.zeros(len(objects), dtype=bool),
        occlusion=np.zeros(len(objects), dtype=np.int64),
        frame_names=names.frames,
        split=names.split,
    )
