"""A trained detector of any strategy, for frames that are in no dataset."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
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
from fusion_heads.config_files import dataset_of
from fusion_heads.data.io.annotations.coco import read_labels
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header, read_array, read_image
from fusion_heads.data.io.pairing import pair_inputs
from fusion_heads.data.io.videos import Videos, is_video
from fusion_heads.data.manifest import MASKS
from fusion_heads.data.tiling import Window, merge_windows
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours
from fusion_heads.models.configs import read_config
from fusion_heads.models.detectors.instances import to_detections
from fusion_heads.models.engine.caps import Caps
from fusion_heads.models.engine.checkpoints import restore
from fusion_heads.models.engine.inputs import allowed_changes, config_inputs
from fusion_heads.models.engine.reading import how_to_read
from fusion_heads.models.masks.inputs import MaskInput
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.names import Names
from fusion_heads.visualization.predictions import PredictionPictures, drawing

Source = str | os.PathLike[str] | np.ndarray
Images = dict[str, np.ndarray]
_Result = TypeVar("_Result")
_AHEAD = 4  # frames that are being read, and pictures that are being drawn, beside the model


@dataclass(frozen=True)
class LoadedFrame:
    images: Images
    windows: list[Window]  # one, unless the frame is a scene that is cut into tiles
    batches: Iterable[dict[str, Any]]  # the model's input for each window


class Predictor:
    """`checkpoint` is as for `mim test`: for late fusion, one file or one for each member, with commas between.

    Frames are read, cut and normalised as the checkpoint's training frames were.
    """

    def __init__(self, config: str | Path | Config, checkpoint: str | Path, device: str | None = None) -> None:
        cfg = config if isinstance(config, Config) else read_config(config)
        if device is None:
            check_cuda()
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.model = MODELS.build(cfg.model)
            self.pipeline = Compose(dataset_of(cfg, "test")["pipeline"])
        _, inputs = restore(self.model, str(checkpoint), config_inputs(cfg, "test"), allowed_changes(cfg))
        self.model.to(device or get_device()).eval()
        self.classes: tuple[str, ...] = self.model.classes
        self.formats, self.tiling = how_to_read(cfg, inputs)
        self.cap_warning: str | None = None  # about the latest call, if `max_per_img` cut its detections
        self._caps = Caps(self.model)
        self._known_modalities = set(cfg.model.sensors)
        maps = dataset_of(cfg, "test").get("maps")
        self._masks = MaskInput(maps, self.classes, self.pipeline) if maps and "maps" in self.formats else None

    def __call__(self, /, **inputs: Source) -> Detections:
        """Detections in the pixels of the inputs. Labels count from 1 through `classes`; image ids are frame names.

        Each modality is a file, a video, an array ([H, W] or [H, W, C], colour in RGB order), a folder or a pattern.
        A model that was trained on masks takes `masks`, a folder, in place of ready-made `maps`.
        """
        return self.run(inputs)

    def run(
        self,
        inputs: dict[str, Source],
        out: str | Path | None = None,
        threshold: float | None = 0.5,
        labels: str | Path | None = None,
    ) -> Detections:
        """As a call. In `out` it writes `detections.json` and, unless `threshold` is None, a picture of each frame.

        For videos, the pictures are the frames of `video.mp4`. `labels` is a file of labels to draw beside them.
        """
        videos = self._videos(inputs)
        frames = {name: {} for name in videos.names} if videos else self.frames(inputs)
        names = self._names(frames)
        if out is not None:
            check_ours(Path(out, "detections.json"), "fusion-heads-detections")

        by_frame, cut_scores = [], []
        ahead = 1 if self.tiling else _AHEAD  # a scene can take gigabytes
        with ThreadPoolExecutor(2) as pool, ExitStack() as outputs:
            draw = None
            if out is not None and threshold is not None:
                pictures = PredictionPictures(names, threshold, read_labels(labels) if labels else None)
                draw = outputs.enter_context(drawing(pictures, Path(out), videos.rate if videos else None, ahead))
            loaded = zip(frames, _ahead(pool, self.load, videos or frames.values(), ahead), strict=True)
            for name, frame in tqdm(loaded, total=len(frames), unit=" frames", delay=2, leave=False, disable=None):
                detections, cut_score = self._detect(name, frame)
                by_frame.append(detections)
                cut_scores.append(cut_score)
                if draw:
                    draw(name, frame.images, detections)
        self.cap_warning = self._caps.warning(cut_scores)
        detections = replace(concatenate(by_frame), names=names)
        if out is not None:
            save_detections(Path(out, "detections.json"), detections)
        return detections

    def frames(self, inputs: dict[str, Source]) -> dict[str, Any]:
        """Frame name -> modality -> file or array. A bad file stops the run here, and not an hour in."""
        if self._masks is None or MASKS not in inputs:
            return self._paired(inputs, list(self.formats))
        if "maps" in inputs or list(self.formats) == ["maps"]:
            raise InputError("masks go with images, and in place of maps. Give either masks or maps.")
        images = {name: source for name, source in inputs.items() if name != MASKS}
        frames = self._paired(images, [name for name in self.formats if name != "maps"])
        masks = self._masks.open(inputs[MASKS], frames)
        return {name: files | {MASKS: partial(masks.read, name)} for name, files in frames.items()}

    def _paired(self, inputs: dict[str, Source], needed: list[str]) -> dict[str, Any]:
        advice = f"Give {', '.join(needed)}."
        if self._masks is not None and "maps" in needed:
            advice += " A folder of masks can stand for maps, as masks=FOLDER."
        if unknown := inputs.keys() - self._known_modalities:
            raise InputError(f"This config has no modality {unknown.pop()!r}. {advice}")
        if missing := [name for name in needed if name not in inputs]:
            raise InputError(f"This model needs the modality {missing[0]!r} too. {advice}")
        used: dict[str, Any] = {name: inputs[name] for name in needed}
        if any(isinstance(source, np.ndarray) for source in used.values()):
            return {"frame": used}
        frames = pair_inputs(used)
        for files in frames.values():
            whole_files = [path for name, path in files.items() if "bands" not in self.formats[name]]
            if len(set(whole_files)) < len(whole_files):
                twice = max(whole_files, key=whole_files.count)
                raise InputError(f"{twice}: is given for two modalities. Give each its own sensor's files.")
            size = None
            for name, path in files.items():
                size = check_header(path, read_header(path), **self.formats[name], size=size)
        return frames

    def load(self, sources: dict[str, Any]) -> LoadedFrame:
        images, size = {}, None
        for name, source in sources.items():
            if name == MASKS:
                images[name] = source(size)
            elif not isinstance(source, np.ndarray):
                images[name] = read_image(source, **self.formats[name], size=size)
            elif source.ndim in (2, 3) and source.size:
                images[name] = read_array(f"The {name} array", source, **self.formats[name], size=size)
            else:
                raise InputError(f"The {name} array has shape {source.shape}. Give one frame, as [H, W] or [H, W, C].")
            size = images[name].shape[:2]
        height, width = next(iter(images.values())).shape[:2]
        windows = self.tiling.windows(height, width) if self.tiling else [Window.whole(width, height)]
        batches = (self._batch(images, window) for window in windows)
        # Tiles are packed as the model comes to them, because together they can be many times the scene.
        shown = {name: image for name, image in images.items() if name != MASKS}  # packed masks make no picture
        return LoadedFrame(shown, windows, batches if len(windows) > 1 else list(batches))

    def _batch(self, images: Images, window: Window) -> dict[str, Any]:
        cropped = {name: window.crop(image, nearest=name in ("maps", MASKS)) for name, image in images.items()}
        return pseudo_collate([self.pipeline({"images": cropped, "instances": []})])

    @torch.no_grad()
    def _detect(self, name: str, frame: LoadedFrame) -> tuple[Detections, float | None]:
        """The frame's detections, and the highest score at which a cap cut those of one of its windows."""
        samples = [self.model.test_step(batch)[0].to_dict() for batch in frame.batches]
        by_window = [to_detections(sample["pred_instances"], name) for sample in samples]
        cut_scores = [score for score in map(self._caps.cut_score, samples) if score is not None]
        detections = merge_windows(frame.windows, by_window) if self.tiling else by_window[0]
        return detections, max(cut_scores, default=None)

    def _videos(self, inputs: dict[str, Source]) -> Videos | None:
        """None for other inputs, and for those that `frames` will refuse."""
        if not self.formats.keys() <= inputs.keys() <= self._known_modalities:
            return None
        used = {name: inputs[name] for name in self.formats}
        return Videos(used, self.formats) if any(map(is_video, used.values())) else None

    def _names(self, frames: dict[str, Any]) -> Names:
        files = {
            name: [str(source) for source in sources.values() if isinstance(source, str | os.PathLike)]
            for name, sources in frames.items()
        }
        return Names({name: name for name in frames}, dict(enumerate(self.classes, 1)), None, files)


def _ahead(
    pool: ThreadPoolExecutor, work: Callable[[Any], _Result], items: Iterable[Any], count: int
) -> Iterator[_Result]:
    """`pool.map`, at most `count` items ahead. It would otherwise hold every frame in memory."""
    waiting: deque[Future[_Result]] = deque()
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > count:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
