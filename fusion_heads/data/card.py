"""A dataset card: which folders hold which modality, and which classes are labelled."""

from dataclasses import dataclass

from fusion_heads import shipped
from fusion_heads.errors import InputError
from fusion_heads.files import check_keys, read_yaml


@dataclass(frozen=True)
class Modality:
    folder: str
    channels: int
    dtype: str = "uint8"


@dataclass(frozen=True)
class Card:
    name: str
    classes: list[str]
    modalities: dict[str, Modality]
    labels: str  # the folder of YOLO files in each split
    tags: dict[str, str]  # tag -> a glob on the frame's name


def load_card(name: str) -> Card:
    """Read a shipped card by name, or any card by path."""
    path = shipped.find(name, shipped.CARDS)
    card = read_yaml(path)
    check_keys(path, card, {"classes", "modalities", "labels"}, {"tags", "about"})
    classes = card["classes"]
    if not isinstance(classes, list) or not classes or len(set(map(str, classes))) < len(classes):
        raise InputError(f"{path}: classes must be a list of different names, such as [person, car].")
    if not isinstance(card["modalities"], dict) or not card["modalities"]:
        raise InputError(f"{path}: modalities must map each name to its folder and channels.")
    for key, modality in card["modalities"].items():
        check_keys(f"{path}: modalities.{key}", modality, {"folder", "channels"}, {"dtype"})
    modalities = {key: Modality(**modality) for key, modality in card["modalities"].items()}
    return Card(path.stem, [str(label) for label in classes], modalities, card["labels"], card.get("tags", {}))
