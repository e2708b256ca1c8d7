"""Max pooling for weights that were trained with average pooling."""

from torch import Tensor, nn
from torch.nn import functional as F


class GradualMaxPool(nn.Module):
    """In training, moves from the average to the maximum over the first share `ramp` of a run.

    Inference always takes the maximum, so there is no state to save. With no `size`, it pools the
    whole map.
    """

    def __init__(self, size: int | None, ramp: float) -> None:
        super().__init__()
        self.size, self.ramp, self.share = size, ramp, 1.0

    def anneal(self, progress: float) -> None:
        self.share = min(progress / self.ramp, 1) if self.ramp else 1

    def forward(self, x: Tensor) -> Tensor:
        largest = F.max_pool2d(x, self.size) if self.size else x.amax((2, 3), keepdim=True)
        if not self.training or self.share == 1:
            return largest
        mean = F.avg_pool2d(x, self.size) if self.size else x.mean((2, 3), keepdim=True)
        return mean + self.share * (largest - mean)
