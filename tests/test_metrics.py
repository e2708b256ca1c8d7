"""Each metric beside its definition, written out longhand."""

import itertools

import numpy as np
import pytest

from earmark.evaluation import metrics
from earmark.evaluation.intervals import Bootstrap, wilson


def noisy_people(seed, people=12, photos=5):
    rng = np.random.default_rng(seed)
    rows = np.repeat(rng.normal(size=(people, 16)), photos, 0) + rng.normal(
        size=(people * photos, 16)
    )
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows, np.repeat(np.arange(people), photos).astype(str)


def test_ranks_cmc_and_its_area():
    scores = np.array([[3, 2, 1], [3, 2, 1], [5, 5, 0], [1, 2, 3]])
    ranks = metrics.ranks(scores, np.array([0, 2, 0, 2]))
    assert ranks.tolist() == [1, 3, 2, 1]  # a tie is not a hit
    curve = metrics.cmc(ranks, 3, np.ones(4))
    assert curve.tolist() == [0.5, 0.75, 1]
    assert metrics.cmc_auc(curve) == pytest.approx(((0.5 + 0.75) / 2 + (0.75 + 1) / 2) / 3)
    assert metrics.cmc_auc(np.ones(100)) == 0.99


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("all_pairs", [True, False])
def test_verification_rates(seed, all_pairs):
    (rows, subjects), is_probe = noisy_people(seed), np.arange(60) % 5 < 2
    table = rows @ rows.T
    if all_pairs:
        pairs, counts = itertools.combinations(range(60), 2), metrics.count_pairs(table, subjects)
    else:
        pairs = itertools.product(np.flatnonzero(is_probe), np.flatnonzero(~is_probe))
        counts = metrics.count_pairs(
            table[is_probe][:, ~is_probe], subjects[is_probe], subjects[~is_probe]
        )
    genuine, impostor = [], []
    for a, b in pairs:
        same = subjects[a] == subjects[b]
        (genuine if same else impostor).append(table[a, b])
    assert (counts.genuine.sum(), counts.impostor.sum()) == (len(genuine), len(impostor))

    rates = [(np.mean(impostor >= t), np.mean(genuine < t)) for t in genuine + impostor]
    closest = min(rates, key=lambda pair: abs(pair[0] - pair[1]))
    assert counts.curve().equal_error_rate() == pytest.approx(
        sum(closest) / 2, abs=1 / len(genuine)
    )
    for limit in (0.1, 0.01):
        best = max(1 - misses for false_matches, misses in rates if false_matches <= limit)
        assert counts.curve().true_accept_rate(limit) == pytest.approx(best)


def test_perfect_and_useless_models():
    subjects = np.array(list("aabbcc"))
    perfect = metrics.count_pairs(1.0 * (subjects[:, None] == subjects), subjects).curve()
    useless = metrics.count_pairs(np.ones((6, 6)), subjects).curve()
    assert (perfect.equal_error_rate(), perfect.true_accept_rate(0.001)) == (0, 1)
    assert (useless.equal_error_rate(), useless.true_accept_rate(0.001)) == (0.5, 0)


def test_open_set_detection():
    strangers = np.arange(10.0)
    members = np.array([20, 20, 20, 9.5, 8.5, 8.5, 8, 0, 0, -np.inf])
    assert metrics.detection_rate(members, strangers, 0.01, np.ones(10)) == 0.4
    assert metrics.detection_rate(members, strangers, 0.1, np.ones(10)) == 0.6


def test_intervals_count_people_not_photos():
    outcomes = np.arange(20) % 2  # all 50 photos of a person succeed or fail together
    rate = Bootstrap(20, 0).estimate(lambda draw: np.average(outcomes, weights=draw), 1000)
    assert (rate.low, rate.value, rate.high) == pytest.approx((0.28, 0.5, 0.72), abs=0.04)


def test_no_errors_is_not_certainty():
    assert wilson(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert Bootstrap(20, 0).estimate(lambda draw: 0.0, 100).high == pytest.approx(0.037, abs=1e-3)
