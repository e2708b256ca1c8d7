"""Dynamic convolution: each sample gets its own mixture of several kernels."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.eca import channel_means

_FIRST_TEMPERATURE = 30.0
_ANNEALING = 0.1  # the share of a run over which the temperature falls to 1
_SMALL_MAP = 10  # in pixels: below it, running every kernel costs less than mixing them


def _shifted_sum(parts: Tensor, size: int, padding: int) -> Tensor:
    """Takes (batch, height, width, taps, channels). This is F.fold, which is far slower."""
    margins = [(padding - tap, padding + tap + 1 - size) for tap in range(size)]
    shifts = [(0, 0, *across, *down) for down in margins for across in margins]
    return reduce(Tensor.add_, map(F.pad, parts.unbind(3), shifts))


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
        mixture, size = self.mixture(x), self.kernel_size
        height, width = x.shape[2:]
        # On a GPU, shifting each tap takes longer to launch than running every kernel takes.
        worth_mixing = height * width >= _SMALL_MAP and (size == 1 or x.is_cpu)
        if worth_mixing and self.stride == 1 and self.padding < size <= min(height, width):
            y = self._with_mixed_kernels(x, mixture)
        else:
            y = self._with_mixed_outputs(x, mixture)
        return y if self.bias is None else y + (mixture @ self.bias)[:, :, None, None]

    def _with_mixed_outputs(self, x: Tensor, mixture: Tensor) -> Tensor:
        outputs = F.conv2d(x, self.kernels.flatten(0, 1), None, self.stride, self.padding)
        outputs = torch.unflatten(outputs.permute(0, 2, 3, 1), 3, (-1, self.out_channels))
        shares = mixture.to(outputs.dtype)[:, None, None, :, None]
        return (outputs * shares).sum(3, dtype=outputs.dtype).permute(0, 3, 1, 2)

    def _with_mixed_kernels(self, x: Tensor, mixture: Tensor) -> Tensor:
        """Applies each tap to the whole map by a matrix product, then shifts and adds."""
        size, (inputs, height, width) = self.kernel_size, x.shape[1:]
        taps = mixture @ self.kernels.permute(0, 3, 4, 1, 2).flatten(1)
        taps = taps.view(-1, size**2 * self.out_channels, inputs)
        parts = x.permute(0, 2, 3, 1).flatten(1, 2) @ taps.mT
        parts = parts.view(-1, height, width, size**2, self.out_channels)
        y = _shifted_sum(parts, size, self.padding) if size > 1 else parts.squeeze(3)
        return y.permute(0, 3, 1, 2)
