"""A split's entries in a manifest, from its files' headers and its labels."""

import os
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fusion_heads.data.io.annotations import format_of, read_label_file
from fusion_heads.data.io.annotations.label import Label, LabelledFrame, check_size, outline_bounds
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header
from fusion_heads.data.manifest import VERSION
from fusion_heads.data.manifest_schema import Annotation, Coco, Image, ImageId, Info, PixelFormat
from fusion_heads.data.prepare.card import Card
from fusion_heads.data.prepare.conventions import check_convention
from fusion_heads.data.prepare.discovery import Frame, Say
from fusion_heads.data.prepare.registering import registration_of
from fusion_heads.data.prepare.splits import tags_of, videos_of
from fusion_heads.data.registration import size_key
from fusion_heads.errors import InputError
from fusion_heads.structures.names import class_key


class Converter:
    """`frames` are those of every split, which must agree on how each modality is read."""

    def __init__(self, card: Card, source: Path, frames: list[Frame], say: Say) -> None:
        self.card, self.source = card, source
        self.modalities = {name: self._pixel_format(name, frames) for name in card.modalities}
        for name, pixel_format in self.modalities.items():
            if registration := registration_of(card, name, source, frames, self.modalities, say):
                pixel_format["registration"] = registration
        self._videos = videos_of(card, frames)
        self._ignored = {class_key(name) for name in card.ignore}
        self._dropped = {class_key(name) for name in card.drop}

    def manifest(self, split: str, frames: list[Frame], out: Path) -> Coco:
        """The content of the split's manifest in the folder `out`."""
        images, labels = [], []
        progress = tqdm(frames, f"Checking {split}", unit=" frames", delay=1, leave=False, disable=None)
        for frame, image_id in zip(progress, _image_ids(frames), strict=True):
            image = self._image(frame, image_id)
            images.append(image)
            labels += [(image, label) for label in self._labels(frame, image)]
        if self.card.check_boxes:
            files = [frame.labels for frame in frames if isinstance(frame.labels, str)]
            centred = bool(files) and format_of(files[0], self.card.text_labels) == "yolo"
            sizes = [(image["width"], image["height"]) for image, _ in labels]
            check_convention([label for _, label in labels], sizes, centred)
        annotations, dropped = self._annotations(labels)
        info = Info(
            format="fusion-heads-manifest",
            version=VERSION,
            dataset=self.card.name,
            split=split,
            root=Path(os.path.relpath(self.source, out.resolve())).as_posix(),
            absolute_root=str(self.source),
            modalities=self.modalities,
            options=self.card.options,
            dropped=[line.removeprefix(f"{self.source}/") for line in dropped],
        )
        return Coco(
            info=info,
            categories=[{"id": category, "name": name} for category, name in enumerate(self.card.classes, 1)],
            images=images,
            annotations=annotations,
        )

    def _pixel_format(self, name: str, frames: list[Frame]) -> PixelFormat:
        modality = self.card.modalities[name]
        paths = [path for frame in frames if (path := frame.files[name])]
        dtype: Any = modality.dtype or (read_header(self.source / paths[0]).dtype if paths else "uint8")
        pixel_format = PixelFormat(channels=modality.channels, dtype=dtype)
        bands = modality.bands or self._bands_in_shared_file(name, paths)
        if not bands and modality.channels == 4:  # release 0.2 listed none, and swapped two of them
            bands = [0, 1, 2, 3]
        if bands:
            pixel_format["bands"] = bands
        if modality.as_stored:
            pixel_format["as_stored"] = True
        if modality.channels == 3 and not bands and paths:
            self._check_some_colour(name, paths)
        return pixel_format

    def _bands_in_shared_file(self, name: str, paths: list[str]) -> list[int]:
        """Modalities with the same files take its bands in the card's order, if they add up."""
        patterns = self.card.modalities[name].patterns
        channels = {other: own.channels for other, own in self.card.modalities.items() if own.patterns == patterns}
        if len(channels) == 1 or not paths:
            return []
        count = read_header(self.source / paths[0]).channels
        if count != sum(channels.values()) or any(self.card.modalities[other].bands for other in channels):
            raise InputError(
                f"{self.source / paths[0]}: has {count} band(s), and the card reads {' and '.join(channels)} from it. "
                "Give each of them its own files, or its bands, such as bands: [0, 1, 2]."
            )
        start = sum(list(channels.values())[: list(channels).index(name)])
        return list(range(start, start + channels[name]))

    def _check_some_colour(self, name: str, paths: list[str]) -> None:
        """A colour camera may save a frame in grey at night. If all are grey, this is another sensor."""
        if all(read_header(self.source / path).channels < 3 for path in paths):
            raise InputError(
                f"{self.source / paths[0]}: has 1 channel, expected 3, and so has every other {name} image. Check "
                "that it is the right modality, set the card's channels, or repeat the grey with bands: [0, 0, 0]."
            )

    def _image(self, frame: Frame, image_id: ImageId) -> Image:
        files = dict(frame.files)
        size = None  # of the frame, which is that of its first modality
        lengths, corrected = {}, []
        for name, modality in self.card.modalities.items():
            if files[name] is None:
                continue
            path = f"{self.source}/{files[name]}"
            header = read_header(path)
            if modality.as_stored:
                header = header.as_stored()
            size = size or header.size
            if modality.optional and modality.windows and not self._has_known_view(name, header.size):
                files[name] = None
                continue
            check_header(path, header, size=size, **self.modalities[name])
            lengths[name] = os.path.getsize(path)  # noqa: PTH202
            if header.orientation != 1 or header.no_data is not None:
                corrected.append(name)
        assert size is not None
        image = Image(
            id=image_id,
            name=frame.name,
            file_name=str(next(iter(files.values()))),
            height=size[0],
            width=size[1],
            files=files,
            bytes=lengths,
            tags=tags_of(self.card, frame.name) + [f"no-{name}" for name, path in files.items() if path is None],
        )
        if corrected:
            image["corrected"] = corrected
        if frame.name in self._videos:
            image["video_id"] = self._videos[frame.name]
        return image

    def _has_known_view(self, name: str, size: tuple[int, int]) -> bool:
        registration = self.modalities[name].get("registration")
        return registration is not None and size_key(size[::-1]) in registration["matrices"]

    def _labels(self, frame: Frame, image: Image) -> list[Label]:
        if frame.labels is None:
            return []
        if isinstance(frame.labels, str):
            labelled = LabelledFrame(image["height"], image["width"], self.card.classes)
            return read_label_file(self.source / frame.labels, format_of(frame.labels, self.card.text_labels), labelled)
        check_size(frame.labels.where, frame.labels.size, image["height"], image["width"])
        return frame.labels.labels

    def _annotations(self, labels: list[tuple[Image, Label]]) -> tuple[list[Annotation], list[str]]:
        """The annotations, and a line for each label that was dropped."""
        annotations: list[Annotation] = []
        dropped = []
        for image, label in labels:
            key = class_key(label.name)
            x, y, w, h = _clipped(label.box, image["width"], image["height"])
            if key in self._dropped:
                dropped.append(f"{label.where}: the card drops {label.name.strip()}")
                continue
            if w <= 0 or h <= 0:
                dropped.append(f"{label.where}: the box has no area inside the image")
                continue
            for category in self._categories(label, key):
                annotation = Annotation(
                    id=len(annotations) + 1,
                    image_id=image["id"],
                    category_id=category,
                    bbox=[round(value, 3) for value in (x, y, w, h)],
                    area=round(w * h, 3),
                    iscrowd=1 if label.ignore or key in self._ignored else 0,
                )
                if label.occlusion:
                    annotation["occlusion"] = label.occlusion
                if label.polygon:
                    annotation["segmentation"] = [list(label.polygon)]
                annotations.append(annotation)
        return annotations, dropped

    def _categories(self, label: Label, key: str) -> list[int]:
        if key in self.card.category_ids:
            return [self.card.category_ids[key]]
        if key in self._ignored:  # COCO's ignore regions belong to one class, so this one is written for each
            return list(range(1, len(self.card.classes) + 1))
        raise InputError(
            f"{label.where}: unknown class {label.name.strip()[:80]!r}. Add it to the card's classes "
            f"({', '.join(self.card.classes)}), to its ignore or drop list, or to the spellings of a class."
        )


def _image_ids(frames: list[Frame]) -> list[ImageId]:
    """The source's own if every frame has a different one, which several COCO files need not give. Else from 1."""
    own = [frame.own_id for frame in frames if frame.own_id is not None]
    if len({str(image_id) for image_id in own}) < len(frames):
        return list(range(1, len(frames) + 1))
    if any(isinstance(image_id, str) for image_id in own):
        return [str(image_id) for image_id in own]
    return own


def _clipped(box: tuple[float, ...], width: int, height: int) -> tuple[float, ...]:
    """x, y, w and h inside the image. A box that was drawn from its far corner is the same box."""
    x1, y1, x2, y2 = outline_bounds([float(value) for value in box])
    x1, x2 = (min(max(0.0, x), float(width)) for x in (x1, x2))
    y1, y2 = (min(max(0.0, y), float(height)) for y in (y1, y2))
    return x1, y1, x2 - x1, y2 - y1
