"""95% confidence intervals that respect how one person's photos succeed and fail together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from earmark.evaluation.metrics import Floats

_RESAMPLES = 1000
_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    resampled: tuple[float, ...] = field(default=(), repr=False, compare=False)

    def less(self, other: Estimate) -> Estimate:
        """Paired, so both must come from the same resamples of the same people."""
        low, high = np.percentile(np.subtract(self.resampled, other.resampled), [2.5, 97.5])
        return Estimate(self.value - other.value, float(low), float(high))

    def to_json(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}

    def points(self) -> tuple[str, str]:
        """A difference and its interval, in percentage points."""
        return f"{100 * self.value:+.2f}", f"{100 * self.low:+.2f} to {100 * self.high:+.2f}"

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
        resampled = tuple(map(statistic, self._draws))
        low, high = np.percentile(resampled, [2.5, 97.5])
        floor, ceiling = wilson(value, trials) if trials else (value, value)
        return Estimate(value, float(min(low, floor)), float(max(high, ceiling)), resampled)


def wilson(rate: float, trials: float) -> tuple[float, float]:
    centre = rate * trials + _Z**2 / 2
    reach = _Z * (max(rate * (1 - rate), 0) * trials + _Z**2 / 4) ** 0.5
    return max(0, (centre - reach) / (trials + _Z**2)), min(1, (centre + reach) / (trials + _Z**2))


def trials_to_exclude(goal: float, rate: float) -> float:
    """How many it takes, at this observed rate, for Wilson's interval to leave out the goal."""
    return _Z**2 * goal * (1 - goal) / (rate - goal) ** 2 if rate != goal else math.inf
