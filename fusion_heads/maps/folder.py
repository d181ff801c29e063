"""A folder of masks for frames that are in no dataset: label images, or a folder for each layer."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from fusion_heads.data.layers import unpacked
from fusion_heads.data.prepare.masks import MaskFiles, own_masks
from fusion_heads.data.tiling import Window
from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import ClassMasks
from fusion_heads.maps.views import Masks, View
from fusion_heads.structures.names import Names, without_suffix

_HERE = "."


def open_folder(folder: Path, classes: Sequence[str], others: Sequence[str], frames: Collection[str]) -> MaskFiles:
    """The masks of the `classes`, and of the `others` layers, which are no class. Any further layer is left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is no folder. Give a folder with <layer>/NAME.png, or with label images NAME.png.")
    files = own_masks(folder, _HERE, classes, others)
    if files is None:
        layers = ", ".join([*classes, *others])
        raise InputError(f"{folder}: holds no label images NAME.png, and no <layer>/NAME.png for any of {layers}.")
    files.check_names(frames)
    return files


def folder_masks(folder: Path, names: Names | None) -> Masks:
    """The class masks of the frames in `names`, for a late rule."""
    if names is None or not names.classes or not names.frames or not all(names.frames.values()):
        raise InputError(
            f"{folder}: masks go by the names of frames and classes, which the sources lack. Give --labels."
        )
    frames = {image: Path(without_suffix(str(name))).name for image, name in names.frames.items()}
    if len(set(frames.values())) < len(frames):
        raise InputError(f"{folder}: some frames share a file name, so their masks would too. Fuse each folder alone.")
    category_ids = sorted(names.classes)
    files = open_folder(folder, [names.classes[category] for category in category_ids], [], frames.values())
    masks = {}
    for image, frame in frames.items():
        height, width = files.size_of(frame) or (1, 1)  # with no file, there is nothing to place
        read = partial(_read, files, frame, (height, width), category_ids)
        masks[image] = [View(image, Window.whole(width, height), read)]
    return masks


def _read(files: MaskFiles, frame: str, size: tuple[int, int], category_ids: list[int]) -> ClassMasks:
    return {category_ids[number - 1]: mask for number, mask in unpacked(files.read(frame, size)).items()}
