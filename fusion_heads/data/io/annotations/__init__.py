"""Label files as datasets distribute them. A format with a file for each frame is a module with `read_boxes`."""

from importlib import import_module
from pathlib import Path

from fusion_heads.data.io.annotations.label import Label, LabelledFrame

# The module's name, which a card gives as `text_labels` -> the suffix of its files.
FORMATS = {"yolo": ".txt", "bbgt": ".txt", "dota": ".txt", "voc": ".xml"}


def suffixes() -> tuple[str, ...]:
    return tuple(dict.fromkeys(FORMATS.values()))


def format_of(path: str, preferred: str) -> str:
    """The `preferred` format if the file has its suffix, and otherwise the first that fits."""
    return next(name for name in (preferred, *FORMATS) if path.lower().endswith(FORMATS[name]))


def read_label_file(path: Path, label_format: str, frame: LabelledFrame) -> list[Label]:
    return import_module(f"{__name__}.{label_format}").read_boxes(path, frame)
