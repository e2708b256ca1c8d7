"""From a false-match rate to the cosine that a probe must exceed.

Strangers' scores are taken as normal after Fisher's z = atanh(cosine). Their spread is a property
of the model, but their level is not: photos from one camera all look alike to a network. So the
level is read, for each probe, from its best scores against the other enrolled people.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import erfc
from numbers import Real
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from earmark.anatomy import Floats
from earmark.errors import InputError

SEARCH_RATE = 0.01
VERIFY_RATE = 0.001
RIVALS = 20  # few, so that they come from the probe's own camera even in a mixed gallery

# A larger gallery may hold only this many people from the probe's camera. Taking the rivals for
# the best of everyone would then put the level far too low.
_CROWD = 50
# Or it may hold only a few, so the very best rivals are also taken for the best of fewer people.
_BEST_RIVALS, _SMALL_CROWD = 4, 25
_FLAW_SPREADS = 8  # by which a wholly flawed photo would resemble a stranger's with the same flaw
_PHOTO_SHARE = 0.5  # of the spread, that comes from the photo and not from the person
_NARROWEST = 0.27  # the share of the spread that narrowing may take away
_STUDIO_SHARE = 0.5  # of the allowance
_KIN = 0.6  # spreads above strangers' level: the nearest from one camera are about so alike
_MOST_OUTSIDERS = 4  # who share a search's rate; more would be each other's best rivals
_PRIOR_WEIGHT = 1.0  # in rivals
_CEILING = 0.95  # a rival this close is the same ear under another name, not the camera's doing
_quantile = NormalDist().inv_cdf


class Strangers(NamedTuple):
    """How a stranger's photo would score in each probe's place."""

    levels: Floats
    spread: Floats | float
    claims: int = 1

    def threshold(self, rate: float) -> Floats:
        thresholds: Floats = np.tanh(self.levels - self.spread * _quantile(rate / self.claims))
        return thresholds

    def rate(self, scores: ArrayLike) -> Floats:
        """The share of strangers who would score as high: the inverse of `threshold`."""
        fisher = np.arctanh(np.asarray(scores, float).clip(-1 + 1e-12, 1 - 1e-12))
        deviations = (fisher - self.levels) / (self.spread * 2**0.5)
        tails = np.reshape([erfc(deviation) / 2 for deviation in deviations.flat], deviations.shape)
        return np.minimum(self.claims * tails, 1.0)

    def sharing(self, flaws: ArrayLike) -> Strangers:
        """If the enrolled photo had the same flaw as each probe."""
        return self._replace(levels=self.levels + _FLAW_SPREADS * self.spread * np.asarray(flaws))

    def stated_rate(self, scores: ArrayLike, chosen: float) -> Floats:
        """The `rate`, but never far below the chosen one, where it is mere extrapolation."""
        return self.rate(scores).clip(min(chosen, VERIFY_RATE) / 10)

    def translate(self, score: float, other: Strangers) -> float:
        """The score that is as rare among the `other` strangers. Both are of one probe."""
        deviation = (np.arctanh(np.clip(score, -0.999999, 0.999999)) - self.levels) / self.spread
        return float(np.tanh(other.levels + deviation * other.spread).item())


class Outsider(NamedTuple):
    """A person who may share the probe's camera, when the rivals do not. Both are from 0 to 1.

    With no grids neither can be told, so the defaults are the worst case.
    """

    apartness: float = 1
    comparability: float = 1  # of their photos with the probe's, in pose and clearness


@dataclass(frozen=True)
class Calibration:
    level: float
    spread: float
    # With nobody else enrolled, the level is assumed to be this many spreads above validation's:
    # for a camera that makes people look alike, and for a common kind of ear.
    allowance: float = 3.0
    # A probe that is unlike everyone, as a turned or small ear is, scatters less too. The spread
    # falls by this share of how far the probe's level is below validation's.
    narrowing: float = 0

    @classmethod
    def fit(cls, photos: Floats, people: Floats) -> Self:
        """From the cosines of photos, and of people's mean templates, with each other person.

        A poor photo's noise dilutes its likeness to everyone. A mean stands in for a perfect
        photo, on which look-alikes score highest, and the worse case is taken.
        """
        level, spread = np.max([_level_and_spread(photos), _level_and_spread(people)], axis=0)
        doubt = (people.size / 2) ** -0.5  # few pairs of people may include no look-alikes
        return cls(float(level), float(spread * (1 + doubt)))

    def no_looser_than(self, other: Calibration) -> Calibration:
        # A higher level puts more probes below it, so it would narrow where the other does not.
        narrowing = 0 if self.level > other.level else min(self.narrowing, other.narrowing)
        level, spread = max(self.level, other.level), max(self.spread, other.spread)
        return Calibration(level, spread, max(self.allowance, other.allowance), narrowing)

    def in_claim(self, rivals: Floats, people: int) -> Strangers:
        """`rivals` holds each probe's best cosines, best first, leaving out the claimed person."""
        fisher, people = _fisher(rivals[:, :RIVALS]), min(people, _CROWD)
        count, spread = fisher.shape[1], np.full(len(fisher), self.spread)
        if self.narrowing:
            below = (self.level - self._levels(fisher, people, spread)).clip(0)
            spread -= (self.narrowing * below * count / RIVALS).clip(max=_NARROWEST * self.spread)
        # The level is itself an estimate, and its variance adds to the score's.
        doubt = (1 + count / (_PRIOR_WEIGHT + count) ** 2) ** 0.5
        return Strangers(self._levels(fisher, people, spread), spread * doubt)

    def in_search(self, best: Floats, people: int) -> Strangers:
        """A search is one claim for each person, so they share its rate."""
        levels, spread, _ = self.in_claim(best[:, 1:], people)
        if people > _CROWD:
            # The rivals' scores have risen with the gallery's size already, so it counts only once;
            # but no camera is trusted to set people further apart than validation's.
            risen = _quantile(SEARCH_RATE / _CROWD) - _quantile(SEARCH_RATE / people)
            levels = np.maximum(levels - spread * risen, np.minimum(levels, self.level))
        return Strangers(levels, spread, max(people, 1))

    def apartness(self, kinship: float) -> float:
        """From 0 to 1: how likely someone is from another camera than the rivals.

        `kinship` is the mean cosine of that person's vector with theirs.
        """
        return float(np.interp(kinship, (self.level, self.level + _KIN * self.spread), (1, 0)))

    def against(self, outsider: Outsider, strangers: Strangers) -> Strangers:
        """As far as the person is apart, the rivals can neither lower the level nor narrow it."""
        apartness, comparability = outsider
        # From a spread below validation's level for unlike photos, up to a studio's for like ones.
        above = np.interp(comparability, (0, 1), (-1, _STUDIO_SHARE * self.allowance))
        shortfall = self.level + above * self.spread - strangers.levels
        levels = strangers.levels + apartness * shortfall.clip(0)
        spread = strangers.spread + apartness * np.maximum(self.spread - strangers.spread, 0)
        return Strangers(levels, spread, min(strangers.claims, _MOST_OUTSIDERS))

    def in_comparison(self) -> Strangers:
        """A claim against a gallery of one photo. With nobody else to go by, it is strict."""
        return Strangers(np.array([self._prior]), self.spread)

    @property
    def _prior(self) -> float:
        return self.level + self.allowance * self.spread

    def _levels(self, rivals: Floats, people: int, spread: Floats) -> Floats:
        count = rivals.shape[1]
        total = rivals.sum(axis=1) - spread * _expected_best(count, people - 1).sum()
        levels: Floats = (_PRIOR_WEIGHT * self._prior + total) / (_PRIOR_WEIGHT + count)
        if people <= _SMALL_CROWD or count < _BEST_RIVALS:
            return levels
        expected = spread * _expected_best(_BEST_RIVALS, _SMALL_CROWD - 1).mean()
        return np.maximum(levels, rivals[:, :_BEST_RIVALS].mean(axis=1) - expected)


def best_of(scores: Floats, photos: list[int], spread: float) -> Floats:
    """Takes off what a stranger gains by being matched with the best of several photos."""
    gains = _PHOTO_SHARE * spread * np.array([_expected_best(1, count)[0] for count in photos])
    return lowered(scores, gains)


def lowered(scores: Floats, steps: Floats) -> Floats:
    """By steps in Fisher's z, so that a photo still matches itself."""
    shift = np.tanh(steps)
    lower: Floats = (scores - shift) / (1 - scores * shift)
    return lower


def checked_rate(rate: float) -> float:
    if not isinstance(rate, Real) or not 1e-9 <= rate <= 0.5:
        raise InputError("a false-match rate is a share from 1e-9 to 0.5, such as 0.001 for 0.1%")
    return float(rate)


def evidence(score: float, threshold: float, false_match_rate: float) -> str:
    """Longer odds than these have not been measured on real strangers."""
    odds = 1 / max(false_match_rate, VERIFY_RATE)
    chance = f"1 in {float(f'{odds:.2g}'):,.0f}" if odds >= 2 else "over 1 in 2"
    chance = f"under {chance}" if false_match_rate < VERIFY_RATE else chance
    return f"(score {score:.2f}, needs {threshold:.2f}; false-match rate {chance})"


def _level_and_spread(impostors: Floats) -> tuple[float, float]:
    """Takes (probes, other people). The tail is matched, as it alone decides."""
    scores, others = _fisher(impostors), impostors.shape[1]
    offsets = scores - scores.mean(axis=1, keepdims=True)
    if others < 5:  # too few for each probe to show its own level
        offsets, others = scores - scores.mean(), scores.size
    tail = np.quantile(offsets, 1 - VERIFY_RATE) / _quantile(1 - VERIFY_RATE)
    return float(scores.mean()), float(max(tail, offsets.std()) * (others / (others - 1)) ** 0.5)


def _fisher(cosines: Floats) -> Floats:
    scores: Floats = np.arctanh(cosines.astype(float).clip(-_CEILING, _CEILING))
    return scores


@lru_cache(maxsize=64)
def _expected_best(count: int, draws: int) -> Floats:
    """The largest `count` of so many standard normal draws, by Blom's formula."""
    return np.array([_quantile((draws - rank - 0.375) / (draws + 0.25)) for rank in range(count)])
