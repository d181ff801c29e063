"""One frame's entries in a manifest, from its files' headers and its labels."""

import os
from pathlib import Path
from typing import Any

from fusion_heads.data.io.annotations import Label, class_key, read_label_file
from fusion_heads.data.io.annotations.label import check_size
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header
from fusion_heads.data.prepare.card import Card
from fusion_heads.data.prepare.discovery import Frame
from fusion_heads.data.prepare.splits import tags_of, video_of
from fusion_heads.errors import InputError

Entry = dict[str, Any]


class Describer:
    def __init__(self, card: Card, source: Path, frames: list[Frame]) -> None:
        self.card, self.source = card, source
        self.modalities: dict[str, Entry] = {}
        for key, modality in card.modalities.items():
            first = next((path for frame in frames if (path := frame.files[key])), None)
            dtype = modality.dtype or (read_header(source / first).dtype if first else "uint8")
            self.modalities[key] = {"channels": modality.channels, "dtype": dtype}
        self._ids = {class_key(name): number for number, name in enumerate(card.classes, 1)}
        self._ignore, self._drop = ({class_key(name) for name in names} for names in (card.ignore, card.drop))

    def __call__(self, frame: Frame) -> tuple[Entry, list[Entry], list[str]]:
        """The image, its annotations, and a line for each label that was dropped."""
        image = self._image(frame)
        height, width = image["height"], image["width"]
        if frame.labels is None:
            return image, [], []
        if isinstance(frame.labels, str):
            labels = read_label_file(
                self.source / frame.labels, self.card.text_labels, self.card.classes, height, width
            )
        else:
            check_size(frame.labels.where, frame.labels.size, height, width)
            labels = frame.labels.labels
        annotations, dropped = [], []
        for label in labels:
            x1, y1, x2, y2 = (
                min(max(float(v), 0.0), float(s)) for v, s in zip(label.box, (width, height) * 2, strict=True)
            )
            if class_key(label.name) in self._drop:
                dropped.append(f"{label.where}: the card drops {label.name.strip()}")
            elif x2 <= x1 or y2 <= y1:
                dropped.append(f"{label.where}: the box has no area inside the image")
            else:
                annotations += self._annotations(label, x1, y1, x2 - x1, y2 - y1)
        return image, annotations, dropped

    def _image(self, frame: Frame) -> Entry:
        size, files, sizes, windows = None, dict(frame.files), {}, {}
        for key, modality in self.card.modalities.items():
            if files[key] is None:
                continue
            path = f"{self.source}/{files[key]}"
            header = read_header(path)
            own = (header.height, header.width)
            size = size or own
            if window := modality.windows.get(f"{header.width}x{header.height}"):
                windows[key] = window
            elif modality.windows and modality.optional and own != size:
                files[key] = None  # from a camera whose view is unknown
                continue
            check_header(path, header, size=None if window else size, **self.modalities[key])
            sizes[key] = os.path.getsize(path)  # noqa: PTH202
        assert size is not None
        image = {"name": frame.name, "file_name": next(iter(files.values())), "height": size[0], "width": size[1]}
        tags = tags_of(self.card, frame.name) + [f"no-{key}" for key, path in files.items() if path is None]
        extras = {"windows": windows, "video_id": video_of(self.card, frame.name)}
        return image | {"files": files, "bytes": sizes, "tags": tags} | {key: v for key, v in extras.items() if v}

    def _annotations(self, label: Label, x: float, y: float, w: float, h: float) -> list[Entry]:
        key = class_key(label.name)
        if key not in self._ids and key not in self._ignore:
            raise InputError(
                f"{label.where}: unknown class {label.name.strip()[:80]!r}. Add it to the card's classes "
                f"({', '.join(self.card.classes)}), or to its ignore or drop list."
            )
        box = {"bbox": [round(value, 3) for value in (x, y, w, h)], "area": round(w * h, 3)}
        flags = {"iscrowd": int(label.ignore or key in self._ignore)}
        flags |= {"occlusion": label.occlusion} if label.occlusion else {}
        # COCO's ignore regions belong to one class, so one that holds for all is written once for each.
        return [
            {"category_id": id_, **box, **flags}
            for id_ in ([self._ids[key]] if key in self._ids else self._ids.values())
        ]
