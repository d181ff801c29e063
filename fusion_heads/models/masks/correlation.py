"""Finding each layer's shift by correlating its mask with a heat map, and moving the mask back.

Maps are [B, K, H, W]: frames, layers, and cells. Values over shifts are [B, K, 2 R + 1, 2 R + 1], where R is the reach
in cells, and the entry (R + dy, R + dx) is for a mask that lies dy below and dx to the right of its objects.
"""

import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor


class ShiftedMasks:
    """Masks under every shift of up to `reach` cells. Fourier transforms make the cost independent of the reach."""

    def __init__(self, masks: Tensor, reach: int) -> None:
        self.reach = reach
        self.height, self.width = masks.shape[2:]
        # The padding keeps a shift from wrapping around.
        self._padded = [next_fast_len(max(side, reach + 1) + reach, real=True) for side in masks.shape[2:]]
        self._spectrum = torch.fft.rfft2(F.pad(masks, (reach, 0, reach, 0)), self._padded)
        self.area = masks.sum((2, 3), keepdim=True)
        steps = torch.arange(-reach, reach + 1, device=masks.device)
        self._too_far = steps[:, None] ** 2 + steps**2 > (reach + 0.5) ** 2

    def overlaps(self, heat: Tensor) -> Tensor:
        """For each shift, the sum of `heat` under the mask once that shift is undone."""
        side = 2 * self.reach + 1
        return self._correlated(heat)[..., :side, :side]

    def log_posterior(self, scores: Tensor) -> Tensor:
        """The log-softmax of `scores` over the shifts within reach."""
        return scores.masked_fill(self._too_far, -1e4).flatten(2).log_softmax(2).view_as(scores)

    def moved_back(self, posterior: Tensor) -> Tensor:
        """The mean of the mask over the shifts: sharp where one is certain, and spread out where none is."""
        return self._correlated(posterior)[..., : self.height, : self.width].clamp(0, 1)

    def _correlated(self, other: Tensor) -> Tensor:
        return torch.fft.irfft2(self._spectrum * torch.fft.rfft2(other, self._padded).conj(), self._padded)


def box_heat(boxes: Tensor, layers: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """[K, H, W] from `boxes` [N, 4], in cells, and their `layers` [N]: 1 at a box's centre, less towards its edges."""
    layer_count, height, width = shape
    rows = _profiles(boxes[:, 1], boxes[:, 3], height)  # [N, H]
    columns = _profiles(boxes[:, 0], boxes[:, 2], width)  # [N, W]
    is_in_layer = layers == torch.arange(layer_count, device=boxes.device)[:, None]  # [K, N]
    return ((is_in_layer[:, None] * rows.T) @ columns).clamp(max=1)


def _profiles(starts: Tensor, ends: Tensor, length: int) -> Tensor:
    """[N, length] the share of each cell that an interval covers, tapered to draw a smaller mask to its middle."""
    cells = torch.arange(length, device=starts.device)
    starts, ends = starts[:, None], ends[:, None]
    covered = (torch.minimum(ends, cells + 1) - torch.maximum(starts, cells)).clamp(min=0)
    from_middle = (2 * cells + 1 - starts - ends) / (ends - starts).clamp(min=2)
    return covered * (1 - 0.4 * from_middle.square().clamp(max=1))
