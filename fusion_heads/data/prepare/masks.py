"""Masks as distributed, read into packed masks."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path

import numpy as np

from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import SUFFIXES
from fusion_heads.data.io.masks import read_binary_mask, read_class_mask
from fusion_heads.data.io.patterns import find, folded
from fusion_heads.data.layers import BITS, add_layer, planes_for
from fusion_heads.data.prepare.card import Card
from fusion_heads.errors import InputError
from fusion_heads.structures.names import class_key

_ISAID = [f"{folder}/{{name}}_instance_color_RGB" for folder in ("{split}/{a}", "{split}/{a}/{b}", "{split}", ".")]
_Files = dict[str, dict[int | None, Path]]  # frame key -> layer number -> file; None for a file that holds every class
_ROWS = 512  # converted at a time, so that a scene needs little more memory than its decoded file


@dataclass(frozen=True)
class MaskFiles:
    """The masks of one split's folder."""

    root: Path
    files: _Files
    layers: list[str]  # the classes, and then the layers that are no class
    values: list[tuple[int, ...]]  # what stands for each class in a file of all: its colour, or its number

    @cached_property
    def given_layers(self) -> set[int | None]:
        """The numbers of the layers that have files of their own, and None if there are files of every class."""
        return {layer for own in self.files.values() for layer in own}

    def size_of(self, frame: str) -> tuple[int, int] | None:
        """The height and width of the frame's masks, if it has any file."""
        return next((read_header(path).size for path in self._files_of(frame).values()), None)

    def has(self, frame: str) -> bool:
        """With a folder for each layer, a frame with no file has empty masks."""
        return None not in self.given_layers or None in self.files.get(folded(frame), {})

    def read(self, frame: str, size: tuple[int, int]) -> np.ndarray:
        """The packed masks, of the `size` (height, width)."""
        packed = np.zeros((*size, planes_for(len(self.layers))), np.uint16)
        for layer, path in self._files_of(frame).items():
            height, width = read_header(path).size
            if (height, width) != size:
                raise InputError(f"{path}: is {width}x{height}, but its image is {size[1]}x{size[0]}. Replace it.")
            if layer is not None:
                add_layer(packed, layer, read_binary_mask(path))
                continue
            image = read_class_mask(path, numbered=self._is_numbered)
            for top in range(0, height, _ROWS):
                self._add_classes(packed[top : top + _ROWS], path, image[top : top + _ROWS], top)
        return packed

    def check_names(self, frames: Collection[str]) -> None:
        """With a folder for each layer a missing file is an empty mask, so a misnamed one would vanish."""
        by_layer = {key: path for key, own in self.files.items() for layer, path in own.items() if layer}
        keys = {folded(frame) for frame in frames}
        fits_none = keys.isdisjoint(by_layer)
        for key in sorted(by_layer.keys() - keys):
            # `a_mask` or `mask-a` is meant for `a`. Any other stray is of a frame that the split leaves out.
            marks = [mark.start() for mark in re.finditer(r"[-_. ]", key)]
            if fits_none or any(key[:mark] in keys or key[mark + 1 :] in keys for mark in marks):
                raise InputError(f"{by_layer[key]}: no frame has this name. Name each mask as its frame, or remove it.")

    @property
    def _is_numbered(self) -> bool:
        return len(self.values[0]) == 1

    def _files_of(self, frame: str) -> dict[int | None, Path]:
        if not self.has(frame):
            raise InputError(f"{self.root}: has no mask for {frame}. Add it, all black if nothing is in the frame.")
        return self.files.get(folded(frame), {})

    def _add_classes(self, packed: np.ndarray, path: Path, rows: np.ndarray, top: int) -> None:
        known = _codes(np.array(self.values))
        order = known.argsort()
        # Most of a mask is black, and needs no looking up.
        ys, xs = np.nonzero(reduce(np.logical_or, np.moveaxis(rows, 2, 0)))
        codes = _codes(rows[ys, xs])
        classes = order[known[order].searchsorted(codes).clip(max=len(known) - 1)]
        if (wrong := known[classes] != codes).any():
            y, x = ys[wrong.argmax()], xs[wrong.argmax()]
            expected = "black or one of the card's mask_colours"
            if self._is_numbered:
                expected = f"0, or a class from 1 to {len(self.values)}. A mask of one class goes in <split>/<class>/"
            value = ",".join(f"{channel:g}" for channel in rows[y, x])
            raise InputError(f"{path}: unknown value {value} at x {x}, y {top + y}. Expected {expected}.")
        packed[ys, xs, classes // BITS] |= (1 << classes % BITS).astype(np.uint16)


def find_masks(root: Path, folders: Sequence[str], card: Card, own: bool) -> dict[str, MaskFiles]:
    """The masks of each of the splits' `folders` that has any.

    They are iSAID's colour masks or, in a folder of the user's `own`, label images and a folder for each layer.
    """
    coloured = {folder: files for folder in folders if (files := _colour_masks(root, folder, card))}
    plain = [folder for folder in folders if own and folder not in coloured]
    others = _other_layers(root, plain, card.classes)
    for name in others:
        if folded(name) in ("images", *map(folded, card.modalities)):
            raise InputError(f"{root}: its folder {name} would be read as a mask. Keep masks apart from the images.")
    by_folder = {folder: replace(files, layers=[*card.classes, *others]) for folder, files in coloured.items()}
    for folder in plain:
        if files := own_masks(root, folder, card.classes, others):
            by_folder[folder] = files
    return by_folder


def _other_layers(root: Path, folders: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The names of the folders of masks that are no class, such as roads."""
    class_keys = set(map(class_key, classes))
    names: dict[str, str] = {}
    for folder in folders:
        for _, fields in find(root, f"{folder}/{{layer}}/{{name}}", SUFFIXES):
            names.setdefault(class_key(fields["layer"]), fields["layer"])
    return [name for key, name in sorted(names.items()) if key not in class_keys]


def own_masks(root: Path, folder: str, classes: Sequence[str], others: Sequence[str]) -> MaskFiles | None:
    """Label images `NAME.png`, and the masks `<layer>/NAME.png` of the `classes` and the `others`."""
    layers = [*classes, *others]
    numbers = {class_key(name): number for number, name in enumerate(layers, 1)}
    files: _Files = defaultdict(dict)
    for name, fields in find(root, f"{folder}/{{name}}", SUFFIXES):
        _add(files, fields["name"], None, root / name)
    for name, fields in find(root, f"{folder}/{{layer}}/{{name}}", SUFFIXES):
        if number := numbers.get(class_key(fields["layer"])):
            _add(files, fields["name"], number, root / name)
    if not files:
        return None
    # A class's folder that is misspelt in one split would otherwise pass for a layer of its own.
    folders = {class_key(fields["layer"]) for _, fields in find(root, f"{folder}/{{layer}}")}
    for name in others:
        if class_key(name) not in folders:
            raise InputError(
                f"{root / folder}: has no folder {name}. A layer that is no class needs one, even if it is empty. "
                f"The classes are {', '.join(classes)}."
            )
    return MaskFiles(root, dict(files), layers, _class_numbers(classes))


def _colour_masks(root: Path, folder: str, card: Card) -> MaskFiles | None:
    for layout in _ISAID:
        files: _Files = defaultdict(dict)
        for name, fields in find(root, layout.replace("{split}", folder), SUFFIXES):
            _add(files, fields["name"], None, root / name)
        if files and card.mask_colours:
            return MaskFiles(root, dict(files), card.classes, [card.mask_colours[name] for name in card.classes])
        if files:
            return MaskFiles(root, dict(files), card.classes, _class_numbers(card.classes))
    return None


def _add(files: _Files, frame: str, layer: int | None, path: Path) -> None:
    twin = files[folded(frame)].setdefault(layer, path)
    if twin != path:
        raise InputError(f"{path}: is the same mask as {twin}. Keep one of them.")


def _class_numbers(classes: Sequence[str]) -> list[tuple[int, ...]]:
    return [(number,) for number in range(1, len(classes) + 1)]


def _codes(pixels: np.ndarray) -> np.ndarray:
    """One number for each RGB colour. A single channel counts as grey."""
    red, green, blue = (pixels[..., channel % pixels.shape[-1]].astype(np.int64) for channel in range(3))
    return (red << 32) + (green << 16) + blue
