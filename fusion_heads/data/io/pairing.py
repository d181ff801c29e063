"""Pairing each modality's files into frames by name, for `prepare` and for `predict`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fusion_heads.data.io.images import SUFFIXES
from fusion_heads.data.io.patterns import FIELD, ROBOFLOW_MARK, fields_of, find_frames, folded
from fusion_heads.errors import InputError

_DIGITS = re.compile(r"([0-9]+)")


class Search(NamedTuple):
    """Where one modality's files are."""

    root: Path
    patterns: tuple[str, ...]


class Pairing:
    """The files of each modality, by frame. A frame's key is its folded name, so letter case does not matter."""

    def __init__(self, searches: dict[str, Search], fields: Sequence[str], optional: Collection[str] = ()) -> None:
        self.searches, self.optional = searches, optional
        self.names: dict[str, str] = {}  # key -> name, as the first modality that has the frame spells it
        self.paths: dict[str, dict[str, str]] = {}  # modality -> key -> path below its root
        listings = _listings(searches.values(), fields)
        exported = {folded(name) for own in listings.values() for name, path in own.items() if ".rf." in path}
        for modality, search in searches.items():
            listing = _spelt_as(exported, listings[search]) if exported else listings[search]
            self.paths[modality] = {folded(name): path for name, path in listing.items()}
            for name in listing:
                self.names.setdefault(folded(name), name)

    def required_keys(self, but: Collection[str] = ()) -> set[str]:
        """The frames that have a file in any modality that is not optional, and not among `but`."""
        left_out = {*self.optional, *but}
        return {key for modality, paths in self.paths.items() if modality not in left_out for key in paths}

    def check_every_modality_matches(self) -> None:
        for modality, paths in self.paths.items():
            if not paths:
                root, patterns = self.searches[modality]
                raise InputError(
                    f"{root}: no {modality} image matches {patterns[0]} ({', '.join(SUFFIXES)}). Check the folder."
                )

    def files(self, key: str, labels: Path | None = None) -> dict[str, str | None]:
        """Modality -> path, or None for an optional one. `labels` is named in the error if the frame has no image."""
        files = {modality: paths.get(key) for modality, paths in self.paths.items()}
        for modality, path in files.items():
            if path is None and modality not in self.optional:
                seen = next((self.searches[other].root / own for other, own in files.items() if own), labels)
                root, patterns = self.searches[modality]
                fix = "Add that image, or remove the frame's other files."
                if ROBOFLOW_MARK.search(f"{key}.jpg"):
                    fix = (
                        "It is one of several copies that Roboflow made of an image, and the other sensor was not "
                        "flipped or cropped with them. Export a version with no augmentation."
                    )
                raise InputError(f"{seen}: has no {modality} partner at {root / patterns[0]}. {fix}")
        return files


def in_natural_order(names: Iterable[str]) -> list[str]:
    """2 comes before 10, so that the frames of a video are consecutive with or without leading zeros."""

    def key(name: str) -> tuple[list[str | int], str]:
        pieces = _DIGITS.split(name)
        return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return sorted(names, key=key)


def pair_inputs(inputs: dict[str, str | Path]) -> dict[str, dict[str, Path]]:
    """Frame name -> modality -> file, where each modality is given as a file, a folder or a pattern."""
    paths = {modality: Path(value).expanduser().absolute() for modality, value in inputs.items()}
    if all(path.is_file() for path in paths.values()):
        return {next(iter(paths.values())).stem: paths}
    searches = {modality: _search(path) for modality, path in paths.items()}
    fields, *others = (fields_of(search.patterns[0]) for search in searches.values())
    if any(set(other) != set(fields) for other in others):
        raise InputError(
            "Every input's pattern needs the same fields, such as {name}. A folder stands for folder/{name}."
        )
    pairing = Pairing(searches, fields)
    pairing.check_every_modality_matches()
    frames = {}
    # An export holds only the frames of one split, and the other sensor's folder may hold them all.
    whole = [modality for modality, own in pairing.paths.items() if not all(map(ROBOFLOW_MARK.search, own.values()))]
    for key in in_natural_order(pairing.required_keys(but=whole) or pairing.required_keys()):
        files = pairing.files(key)
        frames[pairing.names[key]] = {modality: searches[modality].root / str(files[modality]) for modality in files}
    return frames


def picture_name(frame: str) -> str:
    return re.sub(r"[/\\]", "_", frame) + ".jpg"


def _listings(searches: Iterable[Search], fields: Sequence[str]) -> dict[Search, dict[str, str]]:
    """Frame name -> path, for each search. `a_ir.png` fits both `{name}` and `{name}_ir`, and goes to the closer fit.

    Modalities with the very same search share their files, as bands of them.
    """
    closest_first = sorted(dict.fromkeys(searches), key=lambda search: -len(FIELD.sub("", search.patterns[0])))
    listings = {}
    taken: dict[Path, set[str]] = {}
    for search in closest_first:
        in_root = taken.setdefault(search.root, set())
        matches = find_frames(search.root, search.patterns, SUFFIXES, fields)
        listings[search] = {name: path for name, path in matches.items() if path not in in_root}
        in_root.update(listings[search].values())
    return listings


def _spelt_as(exported: set[str], listing: dict[str, str]) -> dict[str, str]:
    """The listing with the names that Roboflow gave these frames, in which `-` stands for spaces and punctuation."""
    keys = {folded(name) for name in listing}
    spellings = {name: re.sub(r"[^A-Za-z0-9_/-]+", "-", name) for name in listing}
    counts = Counter(map(folded, spellings.values()))
    fitting = {key for key in exported - keys if counts[key] == 1}
    return {
        spellings[name] if folded(spellings[name]) in fitting and folded(name) not in exported else name: path
        for name, path in listing.items()
    }


def _search(path: Path) -> Search:
    if path.is_dir():
        return Search(path, ("{name}",))
    root = next(parent for parent in path.parents if parent.is_dir())
    pattern = path.relative_to(root).as_posix()
    if not FIELD.search(pattern):
        cause = "is a file, but another input is not" if path.exists() else "no such file or folder"
        raise InputError(f"{path}: {cause}. Give every modality as a file, or every one as a folder.")
    return Search(root, (pattern,))
