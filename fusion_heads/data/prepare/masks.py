"""Class masks as distributed, read into one 16-bit image in which bit k is class k."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from fusion_heads.data.io.annotations import class_key
from fusion_heads.data.io.headers import read_header, undecodable
from fusion_heads.data.io.images import SUFFIXES, decode
from fusion_heads.data.io.patterns import find, folded
from fusion_heads.errors import InputError

MAX_CLASSES = 16
_ISAID = [f"{folder}/{{name}}_instance_color_RGB" for folder in ("{split}/{a}", "{split}/{a}/{b}", "{split}", ".")]
_ROWS = 512  # converted at a time, so that a scene needs little more memory than its decoded file


@dataclass(frozen=True)
class Masks:
    """One split's files: frame name -> class index -> file. The index is None for a file that holds every class."""

    root: Path
    files: dict[str, dict[int | None, Path]]
    colours: list[list[int]] | None  # if the files are in colour
    classes: int

    def read(self, frame: str, size: tuple[int, int]) -> np.ndarray:
        if folded(frame) not in self.files:
            raise InputError(f"{self.root}: has no mask for {frame}. Add it, all black if nothing is in the frame.")
        bits = np.zeros(size, np.uint16)
        for index, path in self.files[folded(frame)].items():
            image = self._decoded(path, size, numbered=index is None and not self.colours)
            for top in range(0, size[0], _ROWS):
                band = image[top : top + _ROWS]
                if index is not None:
                    bits[top : top + _ROWS] |= band[..., :3].any(axis=2).astype(np.uint16) << index
                else:
                    bits[top : top + _ROWS] = self._bits(path, band, top)
        return bits

    def _decoded(self, path: Path, size: tuple[int, int], numbered: bool) -> np.ndarray:
        header = read_header(path)
        if (header.height, header.width) != size:
            raise InputError(
                f"{path}: is {header.width}x{header.height}, but its image is {size[1]}x{size[0]}. Replace it."
            )
        if not (numbered and path.suffix.lower() == ".png" and header.channels == 3):
            return decode(path, header)
        try:  # OpenCV would give a palette's colours in place of its numbers
            with PngImageFile(path) as image:
                return np.atleast_3d(np.asarray(image))
        except (OSError, SyntaxError):
            raise undecodable(path) from None

    def _bits(self, path: Path, band: np.ndarray, top: int) -> np.ndarray:
        channels = (2, 1, 0) if band.shape[2] >= 3 else (0, 0, 0)
        codes = sum(
            band[..., channel].astype(np.int32) << shift for channel, shift in zip(channels, (16, 8, 0), strict=True)
        )
        known = [[0, 0, 0], *(self.colours or [[number] * 3 for number in range(1, self.classes + 1)])]
        keys = np.array(known) @ [1 << 16, 1 << 8, 1]
        order = keys.argsort()
        found = order[keys[order].searchsorted(codes).clip(max=len(keys) - 1)]
        if (wrong := keys[found] != codes).any():
            y, x = np.argwhere(wrong)[0]
            value = ",".join(str(band[y, x, channel]) for channel in dict.fromkeys(channels))
            expected = (
                "black or one of the card's mask_colours" if self.colours else f"0, or a class from 1 to {self.classes}"
            )
            raise InputError(f"{path}: unknown value {value} at x {x}, y {top + y}. Expected {expected}.")
        return (1 << found >> 1).astype(np.uint16)


def find_masks(root: Path, split: str, classes: list[str], colours: list[list[int]], own: bool) -> Masks | None:
    """iSAID's colour masks or, in a folder of the user's `own`, label images or a folder for each class."""
    forms = [*_ISAID, "{split}/{name}", "{split}/{class}/{name}"] if own else _ISAID
    indices = {class_key(name): index for index, name in enumerate(classes)}
    for form in forms:
        files: dict[str, dict[int | None, Path]] = defaultdict(dict)
        for path, fields in find(root, form.replace("{split}", split), SUFFIXES):
            if "class" in fields and class_key(fields["class"]) not in indices:
                raise InputError(f"{root / path}: unknown class {fields['class']!r}. Use {', '.join(classes)}.")
            index = indices[class_key(fields["class"])] if "class" in fields else None
            if (twin := files[folded(fields["name"])].setdefault(index, root / path)) != root / path:
                raise InputError(f"{root / path}: is the same mask as {twin}. Keep one of them.")
        if files:
            return Masks(root, dict(files), colours if form in _ISAID else None, len(classes))
    return None
