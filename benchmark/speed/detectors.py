"""The cases that train.py and inference.py time: ours and stock, each in a process of its own.

Separate processes keep peak memory apart, and keep our allocator setting away from stock. Weights are random, and the
input is generated.
"""

import argparse
import copy
import logging
import multiprocessing
import os
import resource
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from timing import show, side_by_side

from fusion_heads import shipped

CHANNELS = {"rgb": 3, "thermal": 1, "maps": 15}


@dataclass(frozen=True)
class Case:
    depth: int = 18
    precision: str = "auto"  # ours
    streams: tuple[tuple[str, ...], ...] = (("rgb",),)
    size: tuple[int, int] = (640, 512)
    batch: int = 2
    objects: int = 8
    base: str = "r50.py"
    stock_amp: bool = False


CASES = {
    "r18": Case(),
    "r50": Case(depth=50),
    "r18-fp32": Case(precision="fp32"),
    "r50-fp32": Case(depth=50, precision="fp32"),
    "early": Case(streams=(("rgb", "thermal"),)),
    "middle": Case(streams=(("rgb",), ("thermal",))),
    "18-channel": Case(streams=(("rgb", "maps"),), size=(512, 512), objects=100),
    "odd-size": Case(size=(730, 410), batch=3),
    "small-recipe": Case(streams=(("rgb", "thermal"),), size=(384, 256), base="r18.py"),
}
CUDA_CASES = {"r50-paper-amp": Case(depth=50, size=(1333, 800), batch=8, stock_amp=True)}


def main(task: str, description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, *CUDA_CASES], default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    show([compare(task, name, args.repeats) for name in args.cases], args.json)


def compare(task: str, name: str, repeats: int) -> dict[str, Any]:
    case = (CASES | CUDA_CASES)[name]
    if task != "train" and case.batch == 2:
        case = replace(case, batch=1)
    context, pipes = multiprocessing.get_context("spawn"), []
    for ours in (True, False):
        near, far = context.Pipe()
        context.Process(target=_serve, args=(far, task, case, ours), daemon=True).start()
        far.close()
        pipes.append(near)
    about = [pipe.recv() for pipe in pipes]

    def ask(pipe: Connection, step: bool) -> Any:
        pipe.send(step)
        return pipe.recv()

    result = side_by_side(name, lambda: ask(pipes[0], True), "stock", lambda: ask(pipes[1], True), repeats)
    ours_mb, peer_mb = (ask(pipe, False) for pipe in pipes)
    return result | {
        "ours_mb": ours_mb,
        "peer_mb": peer_mb,
        "precision": f"{about[0][0]}/{about[1][0]}",
        "device": about[0][1],
    }


def _serve(pipe: Connection, task: str, case: Case, ours: bool) -> None:
    if not ours:
        os.environ["THP_MEM_ALLOC_ENABLE"] = "0"  # torch's default
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import torch

    cuda = torch.cuda.is_available()
    step, precision = _stepper(task, case, ours, torch.device("cuda" if cuda else "cpu"))
    for _ in range(10 if cuda else 0):
        step()
    pipe.send((precision, torch.cuda.get_device_name() if cuda else f"CPU, {torch.get_num_threads()} threads"))
    while pipe.recv():
        step()
        if cuda:
            torch.cuda.synchronize()
        pipe.send(None)
    pipe.send(
        torch.cuda.max_memory_allocated() >> 20 if cuda else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    )


def _stepper(task: str, case: Case, ours: bool, device: Any) -> tuple[Callable[[], Any], str]:
    import torch
    from mmdet.registry import MODELS
    from mmengine.optim import build_optim_wrapper
    from mmengine.registry import init_default_scope

    from fusion_heads.models.engine.optimizer import tuned
    from fusion_heads.models.engine.precision import resolve

    cfg = _config(case, ours)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    model.init_weights()
    model.to(device).train(task == "train")
    data = _batch(case, pinned=ours and device.type == "cuda")
    amp = case.stock_amp and not ours and task == "train"
    stock_precision = "fp16" if amp else "fp32"
    precision = resolve(case.precision, device) if ours else stock_precision
    if task != "train":
        return torch.no_grad()(lambda: model.test_step(copy.deepcopy(data))), precision
    cfg.optim_wrapper.optimizer.lr = 1e-5  # as during warm-up
    if amp:
        cfg.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    wrapper = build_optim_wrapper(model, tuned(cfg.optim_wrapper, precision, True) if ours else cfg.optim_wrapper)
    return lambda: model.train_step(dict(data), wrapper), precision


def _config(case: Case, ours: bool) -> Any:
    from mmengine.config import Config

    cfg = Config.fromfile(shipped.ROOT / "mm_configs" / "_base_" / case.base)
    model = cfg.model
    model.backbone.update(depth=case.depth, init_cfg=None)
    if case.base == "r50.py" and case.depth == 18:
        model.neck.in_channels = [64, 128, 256, 512]
    if ours or case.streams != (("rgb",),):
        # MMDetection cannot take these inputs itself, so "stock" is its layers in our backbone wrapper.
        sensors = {name: {"mean": [120] * count, "std": [60] * count} for name, count in CHANNELS.items()}
        model.update(streams=case.streams, sensors=sensors, classes=list("abc"))
        model.update(layers="fast" if ours else "stock", precision=case.precision if ours else "fp32")
        return cfg
    model.type = model.pop("detector")
    del model["layers"], model["precision"], model["new_layer_rate"]
    model.data_preprocessor.update(type="DetDataPreprocessor", mean=[120] * 3, std=[60] * 3)
    model.roi_head.bbox_head.update(type="Shared2FCBBoxHead", num_classes=3)
    for stage in (model.train_cfg.rpn, model.train_cfg.rcnn):
        stage.assigner.update(type="MaxIoUAssigner", ignore_iof_thr=-1)
    return cfg


def _batch(case: Case, pinned: bool) -> dict[str, Any]:
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    generator, (width, height) = torch.Generator().manual_seed(0), case.size
    channels = {name: CHANNELS[name] for stream in case.streams for name in stream}
    meta = {
        "img_shape": (height, width),
        "ori_shape": (height, width),
        "scale_factor": (1.0, 1.0),
        "channels": channels,
    }
    data: dict[str, Any] = {"inputs": [], "data_samples": []}
    for _ in range(case.batch):
        image = torch.randint(256, (sum(channels.values()), height, width), generator=generator, dtype=torch.uint8)
        sides = 16 + 150 * torch.rand(case.objects, 2, generator=generator) ** 2
        corners = torch.rand(case.objects, 2, generator=generator) * (torch.tensor(case.size) - sides)
        truth = InstanceData(bboxes=torch.cat([corners, corners + sides], dim=1), labels=torch.arange(case.objects) % 3)
        data["inputs"].append(image.pin_memory() if pinned else image)
        data["data_samples"].append(DetDataSample(metainfo=meta, gt_instances=truth))
    return data
