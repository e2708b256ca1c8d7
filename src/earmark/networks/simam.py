"""SimAM: attention without parameters, from how far each value stands out in its channel."""

from torch import Tensor, nn


class SimAM(nn.Module):
    """x · sigmoid(1/e), where 1/e = (x − μ)² / 4(σ² + λ) + ½ over each channel's map."""

    def __init__(self, e_lambda: float = 1e-4) -> None:
        super().__init__()
        if not e_lambda > 0:
            raise ValueError("e_lambda must be above 0")
        self.e_lambda = e_lambda

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean((2, 3), keepdim=True)
        squares = centred * centred  # under autocast, square() would widen the whole map
        variance = squares.sum((2, 3), keepdim=True) / max(x.shape[2] * x.shape[3] - 1, 1)
        return x * (squares * (0.25 / (variance + self.e_lambda)).to(x.dtype) + 0.5).sigmoid()
