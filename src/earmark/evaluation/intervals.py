"""95% confidence intervals that respect how one person's photos succeed and fail together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earmark.evaluation.metrics import Floats

_RESAMPLES = 1000
_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def percentages(self) -> tuple[str, str]:
        """The value and its interval, with an extra digit for small rates."""
        digits = 2 if self.high < 0.05 else 1
        return f"{self.value:.{digits}%}", f"{self.low:.{digits}%} to {self.high:.{digits}%}"


class Bootstrap:
    """Resamples people, not photos. A statistic gets how often each person was drawn."""

    def __init__(self, people: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._draws = rng.multinomial(people, np.full(people, 1 / people), _RESAMPLES).astype(float)

    def estimate(self, statistic: Callable[[Floats], float], trials: int | None = None) -> Estimate:
        """No narrower than Wilson's interval, as resampling cannot see past 0 errors."""
        value = statistic(np.ones(self._draws.shape[1]))
        low, high = np.percentile([statistic(draw) for draw in self._draws], [2.5, 97.5])
        floor, ceiling = wilson(value, trials) if trials else (value, value)
        return Estimate(value, float(min(low, floor)), float(max(high, ceiling)))


def wilson(rate: float, trials: int) -> tuple[float, float]:
    centre = rate * trials + _Z**2 / 2
    reach = _Z * (max(rate * (1 - rate), 0) * trials + _Z**2 / 4) ** 0.5
    return max(0, (centre - reach) / (trials + _Z**2)), min(1, (centre + reach) / (trials + _Z**2))
