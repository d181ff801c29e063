"""Label files as datasets distribute them."""

from pathlib import Path

from fusion_heads.data.io.annotations.bbgt import read_bbgt
from fusion_heads.data.io.annotations.dota import read_dota
from fusion_heads.data.io.annotations.label import Label, class_key
from fusion_heads.data.io.annotations.voc import read_voc
from fusion_heads.data.io.annotations.yolo import read_yolo

__all__ = ["SUFFIXES", "TEXT_FORMATS", "Label", "class_key", "read_label_file"]

SUFFIXES = (".txt", ".xml")  # of files that label one frame
TEXT_FORMATS = ("yolo", "bbgt", "dota")


def read_label_file(path: Path, text_format: str, classes: list[str], height: int, width: int) -> list[Label]:
    if path.suffix.lower() == ".xml":
        return read_voc(path, height, width)
    if text_format == "yolo":
        return read_yolo(path, classes, height, width)
    return read_bbgt(path) if text_format == "bbgt" else read_dota(path)
