"""Compare facebook/detr-resnet-50, as our configs load it, with the original in `transformers`, on real frames.

Needs `pip install transformers timm`, and msrs prepared. The original gets the same resized picture, and normalises it
itself. Thermal is present in every frame, so a widened model passes only if its new channels are silent.
"""

import argparse

import torch
from mmdet.registry import DATASETS, MODELS
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope
from transformers import DetrForObjectDetection, DetrImageProcessor

from fusion_heads.models.configs import read_config
from fusion_heads.models.engine.checkpoints import load_weights

NAME = "facebook/detr-resnet-50"
STRATEGIES = {"rgb": {}, "early": {}, "middle": {"model.merge.type": "ConcatMerge"}}
THRESHOLD = 0.3
MOST_PIXELS, MOST_SCORE = 0.01, 1e-3


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=4)
    frames = parser.parse_args().frames
    original = DetrForObjectDetection.from_pretrained(NAME, use_pretrained_backbone=False).eval()
    processor = DetrImageProcessor.from_pretrained(NAME)
    classes = [original.config.id2label[label] for label in range(len(original.config.id2label))]

    init_default_scope("mmdet")
    dataset = DATASETS.build(read_config("mm_configs/msrs/rgb_detr_r50.py").val_dataloader.dataset)
    samples = [dataset[index * len(dataset) // frames] for index in range(frames)]
    expected = []
    for sample in samples:
        outputs = original(**processor(sample["inputs"][:3].flip(0), do_resize=False, return_tensors="pt"))
        sizes = [sample["data_samples"].ori_shape]
        expected += processor.post_process_object_detection(outputs, THRESHOLD, sizes)

    for strategy, options in STRATEGIES.items():
        options = options | {"model.classes": classes, "model.new_channels": "zero", "model.precision": "fp32"}
        cfg = read_config(f"mm_configs/msrs/{strategy}_detr_r50.py", options)
        model = MODELS.build(cfg.model).eval()
        load_weights(model, cfg.load_from, fine_tune=True)
        count, pixels, score = 0, 0.0, 0.0
        for sample, theirs in zip(samples, expected, strict=True):
            ours = model.test_step(pseudo_collate([sample]))[0].pred_instances
            ours = ours[ours.scores > THRESHOLD]
            order = theirs["scores"].argsort(descending=True)
            if ours.labels.tolist() != theirs["labels"][order].tolist():
                raise SystemExit(f"{strategy}: other objects than the original's in {sample['data_samples'].img_path}.")
            if len(ours):
                height, width = sample["data_samples"].ori_shape
                # MMDetection clips boxes to the frame.
                boxes = theirs["boxes"][order].clamp(min=0).minimum(torch.tensor([width, height] * 2))
                pixels = max(pixels, float((ours.bboxes - boxes).abs().max()))
                score = max(score, float((ours.scores - theirs["scores"][order]).abs().max()))
                count += len(ours)
        print(f"{strategy}: {count} boxes in {frames} frames, at most {pixels:.1e} px and {score:.1e} in score apart")
        if not count or pixels > MOST_PIXELS or score > MOST_SCORE:
            raise SystemExit(f"{strategy}: differs from the original.")


if __name__ == "__main__":
    main()
