"""`IgnoreAwareAssigner` and `RandomSampler` for a whole batch."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.structures import SampleList
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fusion_heads.models.fast.boxes import box_iou, chunk_size, rows_of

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
    step = chunk_size(usable.numel(), priors.device)
    priors = priors.mT.contiguous().mT  # the order in memory that `box_iou` wants
    if assigner.ignore_iof_thr > 0:
        for start in range(0, truth.ignored.shape[1], step):
            covered = box_iou(truth.ignored[:, start : start + step], priors, over_prior=True).amax(dim=1)
            usable = usable & (covered <= assigner.ignore_iof_thr)

    weights = usable[:, None].float()
    best_iou = priors.new_zeros(usable.shape)
    best_box = priors.new_zeros(usable.shape)
    claimed_by = priors.new_zeros(usable.shape)
    numbers = torch.arange(1.0, truth.boxes.shape[1] + 1, device=priors.device)[:, None]
    for start in range(0, truth.boxes.shape[1], step):
        chunk = slice(start, start + step)
        iou = box_iou(truth.boxes[:, chunk], priors).mul_(weights)  # [B, step, N]
        prior_best = iou.amax(dim=1)
        # Ties go to the first box. `max` with indices is several times slower along this axis.
        first_best = torch.where(iou == prior_best[:, None], numbers[chunk], torch.inf).amin(dim=1)
        best_box = torch.where(prior_best > best_iou, first_best, best_box)
        best_iou = torch.maximum(best_iou, prior_best)
        if assigner.match_low_quality:  # each box claims its best priors, and the last claim stands
            box_best = iou.amax(dim=2, keepdim=True)
            may_claim = (box_best >= assigner.min_pos_iou) & (truth.labels[:, chunk, None] >= 0)
            claims = iou.eq_(box_best).mul_(numbers[chunk] * may_claim)  # in place, as iou is large
            claimed_by = torch.maximum(claimed_by, claims.amax(dim=1))

    assigned = torch.where(best_iou < assigner.neg_iou_thr, BACKGROUND, IGNORED)
    assigned = torch.where(best_iou >= assigner.pos_iou_thr, best_box, assigned)
    assigned = torch.where(claimed_by > 0, claimed_by, assigned)
    return assigned.long().where(usable, IGNORED)


def sample(sampler: Any, assigned: Tensor) -> Samples:
    """Positives at random up to their share, then background at random up to `sampler.num`."""
    random_priority = torch.rand(assigned.shape, device=assigned.device)
    count = assigned.shape[1]
    most_positives = min(int(sampler.num * sampler.pos_fraction), count)
    positive_priority, positives = random_priority.where(assigned > 0, -1).topk(most_positives)
    # Background has a priority from 0 to 1, and the rest -1. Adding 3 puts the drawn positives before them all.
    priority = random_priority.where(assigned == BACKGROUND, -1)
    priority.scatter_add_(1, positives, 3.0 * (positive_priority >= 0))
    priority, index = priority.topk(min(sampler.num, count))
    match = assigned.gather(1, index).where(priority > 1, 0)
    return Samples(index, priority >= 0, match)


def box_loss(loss: Any, deltas: Tensor, target_deltas: Tensor, positive: Tensor, count: Tensor) -> Tensor:
    """MMDetection's losses read their weights back to the host, so the mask is applied here."""
    losses = loss(deltas, target_deltas, reduction_override="none")
    return losses.where(positive.view(-1, 1), 0).sum() / count
