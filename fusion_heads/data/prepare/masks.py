"""Class masks as distributed, read into one 16-bit image in which bit k is class k."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import SUFFIXES
from fusion_heads.data.io.masks import read_binary_mask, read_class_mask
from fusion_heads.data.io.patterns import find, folded
from fusion_heads.data.prepare.card import Card
from fusion_heads.errors import InputError
from fusion_heads.structures.names import class_key

MAX_CLASSES = 16
_ISAID = [f"{folder}/{{name}}_instance_color_RGB" for folder in ("{split}/{a}", "{split}/{a}/{b}", "{split}", ".")]
_NUMBERED, _PER_CLASS = "{split}/{name}", "{split}/{class}/{name}"
_ROWS = 512  # converted at a time, so that a scene needs little more memory than its decoded file


@dataclass(frozen=True)
class MaskFiles:
    """The masks of one split's folder."""

    root: Path
    layout: str  # the pattern that they follow
    files: dict[str, dict[int | None, Path]]  # frame key -> bit -> file; None for a file that holds every class
    values: list[tuple[int, ...]]  # what stands for each class in such a file: its colour, or its number

    def has(self, frame: str) -> bool:
        """With a folder for each class, a frame with no file has empty masks."""
        return folded(frame) in self.files or self.layout == _PER_CLASS

    def read(self, frame: str, size: tuple[int, int]) -> np.ndarray:
        """[H, W, 1] of the `size` (height, width)."""
        if not self.has(frame):
            raise InputError(f"{self.root}: has no mask for {frame}. Add it, all black if nothing is in the frame.")
        bits = np.zeros(size, np.uint16)
        for bit, path in self.files.get(folded(frame), {}).items():
            height, width = read_header(path).size
            if (height, width) != size:
                raise InputError(f"{path}: is {width}x{height}, but its image is {size[1]}x{size[0]}. Replace it.")
            if bit is not None:
                np.bitwise_or(bits, np.uint16(1 << bit), out=bits, where=read_binary_mask(path))
                continue
            image = read_class_mask(path, numbered=self.layout == _NUMBERED)
            for top in range(0, height, _ROWS):
                bits[top : top + _ROWS] = self._bits(path, image[top : top + _ROWS], top)
        return bits[..., None]

    def check_names(self, frames: Collection[str]) -> None:
        """With a folder for each class a missing file is an empty mask, so a misnamed one would vanish."""
        if self.layout != _PER_CLASS:
            return
        keys = {folded(frame) for frame in frames}
        fits_none = keys.isdisjoint(self.files)
        for key in sorted(self.files.keys() - keys):
            # `a_mask` or `mask-a` is meant for `a`. Any other stray is of a frame that the split leaves out.
            marks = [mark.start() for mark in re.finditer(r"[-_. ]", key)]
            if fits_none or any(key[:mark] in keys or key[mark + 1 :] in keys for mark in marks):
                path = next(iter(self.files[key].values()))
                raise InputError(f"{path}: no frame has this name. Name each mask as its frame, or remove it.")

    def _bits(self, path: Path, rows: np.ndarray, top: int) -> np.ndarray:
        known = _codes(np.array(self.values))
        order = known.argsort()
        # Most of a mask is black, and needs no looking up.
        ys, xs = np.nonzero(reduce(np.logical_or, np.moveaxis(rows, 2, 0)))
        codes = _codes(rows[ys, xs])
        classes = order[known[order].searchsorted(codes).clip(max=len(known) - 1)]
        if (wrong := known[classes] != codes).any():
            y, x = ys[wrong.argmax()], xs[wrong.argmax()]
            expected = "black or one of the card's mask_colours"
            if self.layout == _NUMBERED:
                expected = f"0, or a class from 1 to {len(self.values)}. A mask of one class goes in <split>/<class>/"
            value = ",".join(f"{channel:g}" for channel in rows[y, x])
            raise InputError(f"{path}: unknown value {value} at x {x}, y {top + y}. Expected {expected}.")
        bits = np.zeros(rows.shape[:2], np.uint16)
        bits[ys, xs] = 1 << classes
        return bits


def find_masks(root: Path, folder: str, card: Card, own: bool) -> MaskFiles | None:
    """iSAID's colour masks or, in a folder of the user's `own`, label images or a folder for each class."""
    for layout in [*_ISAID, _NUMBERED, _PER_CLASS] if own else _ISAID:
        files: dict[str, dict[int | None, Path]] = defaultdict(dict)
        for name, fields in find(root, layout.replace("{split}", folder), SUFFIXES):
            path = root / name
            bit = _bit_of(path, fields["class"], card) if layout == _PER_CLASS else None
            twin = files[folded(fields["name"])].setdefault(bit, path)
            if twin != path:
                raise InputError(f"{path}: is the same mask as {twin}. Keep one of them.")
        if not files:
            continue
        if layout in _ISAID and card.mask_colours:
            return MaskFiles(root, layout, dict(files), [card.mask_colours[name] for name in card.classes])
        numbers: list[tuple[int, ...]] = [(number,) for number in range(1, len(card.classes) + 1)]
        return MaskFiles(root, _PER_CLASS if layout == _PER_CLASS else _NUMBERED, dict(files), numbers)
    return None


def _bit_of(path: Path, name: str, card: Card) -> int:
    if class_key(name) not in card.category_ids:
        raise InputError(f"{path}: unknown class {name!r}. Use {', '.join(card.classes)}.")
    return card.category_ids[class_key(name)] - 1


def _codes(pixels: np.ndarray) -> np.ndarray:
    """One number for each RGB colour. A single channel counts as grey."""
    red, green, blue = (pixels[..., channel % pixels.shape[-1]].astype(np.int64) for channel in range(3))
    return (red << 32) + (green << 16) + blue
