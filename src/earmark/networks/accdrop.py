"""AccDrop, and the DropBlock that it refines."""

from functools import lru_cache

import torch
from torch import Tensor, nn


class DropBlock(nn.Module):
    """In training, zeroes random squares that cover 1 − `keep_prob` of each map, on average.

    A square can be centred anywhere and is clipped at the border, so it may exceed the map.
    """

    def __init__(self, block_size: int = 7, keep_prob: float = 0.9) -> None:
        super().__init__()
        if block_size < 1 or not 0 < keep_prob <= 1:
            raise ValueError("block_size must be at least 1, and keep_prob above 0 and at most 1")
        self.block_size, self.keep_prob = block_size, keep_prob

    def centres(self, x: Tensor) -> Tensor:
        """True where a block is centred."""
        gamma = _gamma(*x.shape[2:], self.block_size, self.keep_prob)
        return torch.rand(x.shape, device=x.device) < gamma

    def mask(self, x: Tensor, centres: Tensor) -> Tensor:
        """True where a value is kept."""
        height, width = x.shape[2:]
        sample, channel, row, column = centres.nonzero().T[:, :, None, None]
        offsets = torch.arange(self.block_size, device=x.device) - self.block_size // 2
        rows, columns = row + offsets[:, None], column + offsets
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        # (blocks, block_size²): each cell's place in the flattened batch
        cells = (((sample * x.shape[1] + channel) * height + rows) * width + columns).flatten(1)
        dropped = self._dropped(x.detach(), cells, inside.flatten(1))
        # Cells that stay point at a spare place, as picking out the others would wait for a GPU.
        kept = torch.ones(x.numel() + 1, dtype=torch.bool, device=x.device)
        kept.scatter_(0, cells.masked_fill(~dropped, x.numel()).flatten(), False)
        return kept[:-1].view(x.shape)

    def _dropped(self, x: Tensor, cells: Tensor, inside: Tensor) -> Tensor:
        return inside

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.keep_prob == 1:
            return x
        kept = self.mask(x, self.centres(x))
        return x * kept * (kept.numel() / kept.sum().clamp(min=1))


class AccDrop(DropBlock):
    """Standardises each sample and, in training, zeroes only the top `z` percent of each block."""

    def __init__(self, block_size: int = 7, keep_prob: float = 0.9, z: float = 40) -> None:
        super().__init__(block_size, keep_prob)
        if not 0 <= z <= 100:
            raise ValueError("z must be a percentage")
        self.z = z

    def _dropped(self, x: Tensor, cells: Tensor, inside: Tensor) -> Tensor:
        values = x.take(cells * inside).masked_fill(~inside, -torch.inf)
        # By rank, so that ties, such as a ReLU's zeros, do not widen the share.
        ranks = values.argsort(dim=1, descending=True, stable=True).argsort(1)
        return ranks < (inside.sum(1, keepdim=True) * self.z / 100).round()

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean((1, 2, 3), keepdim=True)
        others = max(x.shape[1] * x.shape[2] * x.shape[3] - 1, 1)
        variance = centred.square().sum((1, 2, 3), keepdim=True) / others
        return super().forward(centred * variance.clamp(min=1e-12).rsqrt())


@lru_cache
def _gamma(height: int, width: int, block_size: int, keep_prob: float) -> float:
    """Solves mean((1 − γ)ⁿ) = keep_prob, where n blocks could cover a cell."""

    def covering(length: int) -> Tensor:
        places = torch.arange(length)
        offsets = places[:, None] - places + block_size // 2
        return ((offsets >= 0) & (offsets < block_size)).sum(1)

    counts, low, high = covering(height)[:, None] * covering(width).double(), 0.0, 1.0
    for _ in range(40):
        gamma = (low + high) / 2
        low, high = (gamma, high) if ((1 - gamma) ** counts).mean() > keep_prob else (low, gamma)
    return low
