"""A trained detector of any strategy, for frames that are in no dataset."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from mmengine.registry import DefaultScope
from tqdm import tqdm

from fusion_heads.compat.devices import check_cuda
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header, conform, from_array, read_image
from fusion_heads.data.io.pairing import pair_inputs, picture_name
from fusion_heads.errors import InputError
from fusion_heads.models.configs import read_config
from fusion_heads.models.detectors.instances import to_table
from fusion_heads.models.engine.checkpoints import load_weights
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.visualization.panels import detection_marks, draw_panels, write_picture

Source = str | os.PathLike[str] | np.ndarray
Images = dict[str, np.ndarray]
_Result = TypeVar("_Result")
_AHEAD = 4  # frames that are being read, and pictures that are being drawn, beside the model


class Predictor:
    """`checkpoint` is as for `mim test`: for late fusion, one file or one for each member, with commas between."""

    def __init__(self, config: str | Path | Config, checkpoint: str | Path, device: str | None = None) -> None:
        cfg = config if isinstance(config, Config) else read_config(config)
        if device is None:
            check_cuda()
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = MODELS.build(cfg.model)
            steps = cfg.test_dataloader.dataset.pipeline
            self._pipeline = Compose([step for step in steps if step["type"] != "LoadModalities"])
        load_weights(self.model, str(checkpoint), fine_tune=False)
        self.model.to(device or get_device()).eval()
        self.classes: tuple[str, ...] = self.model.classes
        self.sensors, self._known = self.model.data_preprocessor.sensors, list(cfg.model.sensors)

    def __call__(self, /, **inputs: Source) -> Detections:
        """Detections in the pixels of the inputs. Labels count from 1 through `classes`; image ids are frame names.

        Each modality is a file, an array ([H, W] or [H, W, C], colour in RGB order), a folder or a pattern.
        """
        return self.run(inputs)

    def run(
        self, inputs: dict[str, Source], out: str | Path | None = None, threshold: float | None = 0.5
    ) -> Detections:
        """As a call. In `out` it writes `detections.json` and, unless `threshold` is None, a picture of each frame."""
        frames = self._frames(inputs)
        tables, drawing = [], deque[Future[None]]()
        with ThreadPoolExecutor(2) as pool:
            loaded = zip(frames, _ahead(pool, self._load, frames.values()), strict=True)
            for name, (images, packed) in tqdm(
                loaded, total=len(frames), unit=" frames", delay=2, mininterval=1, leave=False
            ):
                with torch.no_grad():
                    [result] = self.model.test_step(pseudo_collate([packed]))
                tables.append(to_table(result.pred_instances, name))
                if out is not None and threshold is not None:
                    path = Path(out, "pictures", picture_name(name))
                    drawing.append(pool.submit(self._draw, path, images, tables[-1], threshold))
                if len(drawing) > _AHEAD:
                    drawing.popleft().result()
            for job in drawing:
                job.result()
        found = concatenate(tables)
        if out is not None:
            save_detections(Path(out, "detections.json"), found)
        return found

    def _frames(self, inputs: dict[str, Source]) -> dict[str, Any]:
        if unknown := inputs.keys() - set(self._known):
            raise InputError(f"This config has no modality {unknown.pop()!r}. Give {', '.join(self.sensors)}.")
        if missing := [name for name in self.sensors if name not in inputs]:
            raise InputError(f"This model needs the modality {missing[0]!r} too. Give {', '.join(self.sensors)}.")
        used: dict[str, Any] = {name: inputs[name] for name in self.sensors}
        if any(isinstance(source, np.ndarray) for source in used.values()):
            return {"frame": used}
        frames = pair_inputs(used)
        for files in frames.values():  # so that a bad file stops the run now, and not an hour in
            size = None
            for name, path in files.items():
                header = read_header(path)
                check_header(path, header, *self._format(name), size := size or (header.height, header.width))
        return frames

    def _format(self, name: str) -> tuple[int, str]:
        return len(self.sensors[name]["mean"]), self.sensors[name].get("dtype", "uint8")

    def _load(self, frame: dict[str, Source]) -> tuple[Images, dict[str, Any]]:
        images, size = {}, None
        for name, source in frame.items():
            expected = (*self._format(name), size)
            if not isinstance(source, np.ndarray):
                images[name] = read_image(source, *expected)
            elif source.ndim in (2, 3) and source.size:
                images[name] = conform(f"The {name} array", from_array(source), *expected)
            else:
                raise InputError(f"The {name} array has shape {source.shape}. Give one frame, as [H, W] or [H, W, C].")
            size = images[name].shape[:2]
        start: dict[str, Any] = {"images": dict(images), "img_shape": size, "ori_shape": size, "instances": []}
        return images, self._pipeline(start)

    def _draw(self, path: Path, images: Images, table: Detections, threshold: float) -> None:
        write_picture(path, draw_panels(images, detection_marks(table, self.classes, threshold)))


def _ahead(pool: ThreadPoolExecutor, work: Callable[[Any], _Result], items: Iterable[Any]) -> Iterator[_Result]:
    """`pool.map`, which would otherwise hold every frame in memory."""
    waiting: deque[Future[_Result]] = deque()
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > _AHEAD:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
