"""`IgnoreAwareAssigner` and `RandomSampler` for a whole batch."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.structures import SampleList
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fusion_heads.models.fast.boxes import at_once, overlaps, rows_of

IGNORED, BACKGROUND = -1, 0  # any other assignment is the number of a box, from 1


@dataclass(frozen=True)
class Truth:
    boxes: Tensor  # [B, G, 4]
    labels: Tensor  # [B, G], -1 for padding
    ignored: Tensor  # [B, regions, 4], padded with empty boxes

    @classmethod
    def of(cls, samples: SampleList) -> "Truth":
        boxes = [sample.gt_instances.bboxes for sample in samples]
        ignored = [s.ignored_instances.bboxes if s.get("ignored_instances") else boxes[0][:0] for s in samples]
        labels = pad_sequence([sample.gt_instances.labels for sample in samples], batch_first=True, padding_value=-1)
        return cls(pad_sequence(boxes, batch_first=True), labels, pad_sequence(ignored, batch_first=True))


@dataclass(frozen=True)
class Samples:
    """[B, S] each. An image with fewer than S candidates has samples that are not `valid`."""

    index: Tensor  # among the priors
    valid: Tensor
    match: Tensor  # the number of a positive's box; 0 for the rest

    @property
    def positive(self) -> Tensor:
        return self.match > 0

    def labels(self, truth: Truth, background: int) -> Tensor:
        return F.pad(truth.labels, (1, 0), value=background).gather(1, self.match)

    def deltas(self, coder: Any, priors: Tensor, truth: Truth) -> Tensor:
        """Regression targets [B * S, 4] for the sampled `priors` [B, S, 4]; zero where not positive."""
        boxes = rows_of(F.pad(truth.boxes, (0, 0, 1, 0)), self.match)
        return coder.encode(priors.flatten(0, 1), boxes.flatten(0, 1)).where(self.positive.view(-1, 1), 0)


def assign(assigner: Any, priors: Tensor, usable: Tensor, truth: Truth) -> Tensor:
    """The assignment [B, N] of `priors` [B or 1, N, 4]. Those that are not `usable` are ignored."""
    step = at_once(usable.numel(), priors.device)
    priors = priors.mT.contiguous().mT  # the order in memory that `overlaps` wants
    for start in range(0, truth.ignored.shape[1] if assigner.ignore_iof_thr > 0 else 0, step):
        covered = overlaps(truth.ignored[:, start : start + step], priors, over_prior=True).amax(dim=1)
        usable = usable & (covered <= assigner.ignore_iof_thr)

    weights = usable[:, None].float()
    best, nearest, forced = (priors.new_zeros(usable.shape) for _ in range(3))
    numbers = torch.arange(1.0, truth.boxes.shape[1] + 1, device=priors.device)[:, None]
    for start in range(0, truth.boxes.shape[1], step):
        part = slice(start, start + step)
        iou = overlaps(truth.boxes[:, part], priors).mul_(weights)  # [B, step, N]
        top = iou.amax(dim=1)
        # Ties go to the first box. `max` with indices is several times slower along this axis.
        nearest = torch.where(iou == top[:, None], numbers[part], torch.inf).amin(dim=1).where(top > best, nearest)
        best = torch.maximum(best, top)
        if assigner.match_low_quality:  # each box claims its best priors, and the last claim stands
            top = iou.amax(dim=2, keepdim=True)
            claims = (top >= assigner.min_pos_iou) & (truth.labels[:, part, None] >= 0)
            forced = torch.maximum(forced, iou.eq_(top).mul_(numbers[part] * claims).amax(dim=1))
    rest = torch.where(best < assigner.neg_iou_thr, BACKGROUND, IGNORED)
    return forced.where(forced > 0, nearest.where(best >= assigner.pos_iou_thr, rest)).long().where(usable, IGNORED)


def sample(sampler: Any, assigned: Tensor) -> Samples:
    """Positives at random up to their share, then background up to `sampler.num`: the priors with the best lots."""
    lots = torch.rand(assigned.shape, device=assigned.device)
    count = assigned.shape[1]
    won, index = lots.where(assigned > 0, -1).topk(min(int(sampler.num * sampler.pos_fraction), count))
    rank = lots.where(assigned == BACKGROUND, -1).scatter_add_(1, index, 3.0 * (won >= 0))
    rank, index = rank.topk(min(sampler.num, count))
    return Samples(index, rank >= 0, assigned.gather(1, index).where(rank > 1, 0))


def box_loss(loss: Any, predicted: Tensor, wanted: Tensor, positive: Tensor, count: Tensor) -> Tensor:
    """MMDetection's losses read their weights back to the host, so the mask is applied here."""
    return loss(predicted, wanted, reduction_override="none").where(positive.view(-1, 1), 0).sum() / count
