"""Finding frames in a tree of `<split>/<folder>/<name>.<suffix>`, in any letter case."""

from dataclasses import dataclass
from pathlib import Path

from fusion_heads.data.card import Card
from fusion_heads.data.images import SUFFIXES
from fusion_heads.data.yolo import check_class_list
from fusion_heads.errors import InputError


@dataclass(frozen=True)
class Frame:
    name: str
    files: dict[str, Path]
    labels: Path


def child(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.casefold() == name.casefold()), None)


def find_frames(card: Card, split: Path) -> list[Frame]:
    """Every frame of a split, by name. Each must have all of its modalities and a label file."""
    found = {key: _by_name(split, modality.folder, SUFFIXES) for key, modality in card.modalities.items()}
    labels = _by_name(split, card.labels, (".txt",))
    if class_list := labels.pop("classes", None):
        check_class_list(class_list, card.classes)
    frames = []
    for name in sorted(set(labels).union(*found.values())):
        seen = next(files[name] for files in (*found.values(), labels) if name in files)
        for key, files in found.items():
            if name not in files:
                raise InputError(
                    f"{seen}: has no {key} partner named {seen.stem} in {split / card.modalities[key].folder}. "
                    "Add that image, or remove the frame's other files."
                )
        if name not in labels:
            raise InputError(
                f"{seen}: has no labels. Add {split / card.labels / seen.stem}.txt, empty if nothing is in the frame."
            )
        frames.append(Frame(seen.stem, {key: files[name] for key, files in found.items()}, labels[name]))
    if not frames:
        raise InputError(f"{split}: holds no images ({', '.join(SUFFIXES)}). Fill the split or remove its folder.")
    return frames


def _by_name(split: Path, name: str, suffixes: tuple[str, ...]) -> dict[str, Path]:
    folder = child(split, name)
    if folder is None or not folder.is_dir():
        raise InputError(f"{split / name}: no such folder. The card expects one in each split; see datasets/README.md.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            twin = files.setdefault(path.stem.casefold(), path)
            if twin != path:
                raise InputError(f"{path}: names the same frame as {twin.name}. Keep one of them.")
    return files
