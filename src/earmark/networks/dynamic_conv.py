"""Dynamic convolution: each sample gets its own mixture of several kernels."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_FIRST_TEMPERATURE = 30.0
_ANNEALING = 0.1  # the share of a run over which the temperature falls to 1
_SMALL_MAP = 10  # in pixels: below it, running every kernel costs less than mixing them


def channel_means(x: Tensor) -> Tensor:
    # The gradient of a sum is a view, where that of a mean is a whole new map.
    return x.sum((2, 3)) / (x.shape[2] * x.shape[3])


def _shifted_sum(parts: Tensor, size: int, padding: int) -> Tensor:
    """Takes (batch, taps, channels, height, width). This is F.fold, which is three times slower."""
    margins = [(padding - tap, padding + tap + 1 - size) for tap in range(size)]
    shifts = [(*across, *down) for down in margins for across in margins]
    return reduce(Tensor.add_, map(F.pad, parts.unbind(1), shifts))


class DynamicConv2d(nn.Module):
    """y = conv(x, Σ πₖ Wₖ) + Σ πₖ bₖ, where π = softmax(MLP(x's channel means) / temperature).

    Each Wₖ is a shared kernel plus an offset that starts at zero. Kept apart, K kernels would each
    get 1/K of the gradient, and the attention's first choices would swamp what they learn.
    """

    temperature: Tensor  # a buffer, as the outputs depend on it

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int = 0,
        *,
        bias: bool = True,
        kernels: int = 4,
        reduction: int = 4,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.out_channels = out_channels
        hidden = max(in_channels // reduction, 1)
        self.attention = nn.Sequential(
            nn.Linear(in_channels, hidden), nn.ReLU(), nn.Linear(hidden, kernels)
        )
        # With four axes, as a network's weights must have if it is to be made channels-last.
        shape = in_channels, kernel_size, kernel_size
        self.weight = nn.Parameter(nn.init.kaiming_normal_(torch.empty(out_channels, *shape)))
        self.offsets = nn.Parameter(torch.zeros(kernels * out_channels, *shape))
        self.bias = nn.Parameter(torch.zeros(kernels, out_channels)) if bias else None
        self.register_buffer("temperature", torch.tensor(_FIRST_TEMPERATURE))

    @property
    def kernels(self) -> Tensor:
        """The weights, shaped (kernels, out_channels, in_channels, size, size)."""
        return self.weight + torch.unflatten(self.offsets, 0, (-1, self.out_channels))

    def anneal(self, progress: float) -> None:
        """Set the temperature for a training run that is the share `progress` done."""
        self.temperature.fill_(1 + (_FIRST_TEMPERATURE - 1) * max(1 - progress / _ANNEALING, 0))

    def mixture(self, x: Tensor) -> Tensor:
        """π, shaped (batch, kernels)."""
        return F.softmax(self.attention(channel_means(x)) / self.temperature, 1)

    def forward(self, x: Tensor) -> Tensor:
        mixture = self.mixture(x)
        small = x.shape[2] * x.shape[3] < _SMALL_MAP
        y = self._with_mixed_outputs(x, mixture) if small else self._with_mixed_kernels(x, mixture)
        return y if self.bias is None else y + (mixture @ self.bias)[:, :, None, None]

    def _with_mixed_outputs(self, x: Tensor, mixture: Tensor) -> Tensor:
        outputs = F.conv2d(x, self.kernels.flatten(0, 1), None, self.stride, self.padding)
        outputs = torch.unflatten(outputs, 1, (-1, self.out_channels))
        return (outputs * mixture[:, :, None, None, None]).sum(1)

    def _with_mixed_kernels(self, x: Tensor, mixture: Tensor) -> Tensor:
        """As batched matrix products, which are far faster than a convolution grouped by sample."""
        size, stride, padding = self.kernel_size, self.stride, self.padding
        outputs, inputs = self.weight.shape[:2]
        sides = tuple((side + 2 * padding - size) // stride + 1 for side in x.shape[2:])
        if stride == 1 and padding < size > 1 and outputs < inputs and size <= min(x.shape[2:]):
            # Apply each tap to the whole map, then shift and add. That spreads out the few output
            # channels, where unfolding would spread out the many input channels.
            taps = self.kernels.permute(0, 3, 4, 1, 2).flatten(1)
            parts = (mixture @ taps).view(-1, size**2 * outputs, inputs) @ x.flatten(2)
            return _shifted_sum(parts.view(-1, size**2, outputs, *x.shape[2:]), size, padding)
        pointwise = (size, stride, padding) == (1, 1, 0)
        patches = x.flatten(2) if pointwise else F.unfold(x, size, 1, padding, stride)
        kernels = (mixture @ self.kernels.flatten(1)).view(-1, outputs, inputs * size**2)
        return torch.unflatten(kernels @ patches, 2, sides)
