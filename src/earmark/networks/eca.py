"""Efficient channel attention."""

import math

from torch import Tensor, nn


def channel_means(x: Tensor) -> Tensor:
    # The gradient of a sum is a view, where that of a mean is a whole new map.
    return x.sum((2, 3), dtype=x.dtype) / (x.shape[2] * x.shape[3])


class ECA(nn.Module):
    """Scales each channel by sigmoid(a 1-D convolution across the channels' means)."""

    def __init__(self, channels: int, kernel_size: int | None = None) -> None:
        super().__init__()
        if kernel_size is None:  # the odd number nearest to (log₂ C + 1) / 2
            kernel_size = max(int((math.log2(channels) + 1) / 2) | 1, 3)
        if kernel_size < 1 or kernel_size % 2 == 0:
            raise ValueError("kernel_size must be odd")
        self.conv = nn.Conv1d(1, 1, kernel_size, padding=kernel_size // 2, bias=False)

    def gate(self, means: Tensor) -> Tensor:
        """Takes and returns (batch, channels)."""
        # As windows times weights: a convolution of one channel costs more to set up than to run.
        weights = self.conv.weight.flatten()
        padded = nn.functional.pad(means, (len(weights) // 2,) * 2)
        return (padded.unfold(1, len(weights), 1) * weights).sum(2).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(channel_means(x)).to(x.dtype)[:, :, None, None]
