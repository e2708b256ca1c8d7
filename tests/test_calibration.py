"""The promised rates hold, in simulation, however alike a camera makes people look."""

import numpy as np
import pytest

from earmark.recognition.calibration import Calibration
from earmark.recognition.templates import Probes, person_rows, quantise

CALIBRATION = Calibration(level=0.02, spread=0.1)


def strangers(probes, people, shift):
    rng = np.random.default_rng(people)
    return np.tanh(rng.normal(0.02 + 0.1 * shift, 0.1, (probes, people)))


@pytest.mark.parametrize("people", [1, 2, 3, 10, 50, 2000])
@pytest.mark.parametrize("shift", [0, 1.5, 2.5])
def test_strangers_and_false_claims(people, shift):
    scores = strangers(min(100_000, 8_000_000 // people), people, shift)
    best = -np.sort(-scores)
    assert (best[:, 0] > CALIBRATION.in_search(best, people).threshold(0.01)).mean() <= 0.01
    if people <= 50:
        rivals = -np.sort(-scores[:, 1:])
        assert (
            scores[:, 0] > CALIBRATION.in_claim(rivals, people).threshold(0.001)
        ).mean() <= 0.001


@pytest.mark.parametrize("local", [50, 200])
def test_people_from_another_camera_do_not_loosen_decisions(local):
    own, others = strangers(20_000, local, 2.5), 0.4 * strangers(1, 100_000, 0)
    scores = np.hstack([own, np.sort(others)[:, -21:].repeat(len(own), axis=0)])
    best, rivals = -np.sort(-scores), -np.sort(-scores[:, 1:])
    assert (best[:, 0] > CALIBRATION.in_search(best, 100_000).threshold(0.01)).mean() <= 0.01
    assert (own[:, 0] > CALIBRATION.in_claim(rivals, 100_000).threshold(0.001)).mean() <= 0.001


def test_more_evidence_is_less_strict_and_a_larger_gallery_more():
    def threshold(people):
        return (
            CALIBRATION.in_search(-np.sort(-strangers(200, people, 0)), people)
            .threshold(0.01)
            .mean()
        )

    assert threshold(1) > threshold(3) > threshold(30) < threshold(20_000)


def test_a_fit_recovers_the_spread_under_each_probes_own_level():
    levels = np.random.default_rng(0).normal(0, 0.05, (20_000, 1))
    clear = np.tanh(np.arctanh(strangers(20_000, 19, 0)) + levels)
    fitted = Calibration.fit(clear / 2, clear)
    assert (fitted.level, fitted.spread) == pytest.approx((0.02, 0.1), abs=0.003)
    assert Calibration.fit(clear, clear[:2, :1] * 0).spread > 0.19  # with two people to go by


@pytest.mark.parametrize("dimensions", [8, 100, 256, 4096])
def test_stored_cosines_are_close_to_exact_ones(dimensions):
    rows = np.random.default_rng(0).normal(size=(7, dimensions))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    means = np.array([rows[:3].sum(axis=0), rows[3]])
    expected = means @ rows[4:].T / np.linalg.norm(means, axis=1, keepdims=True)
    scores = Probes(quantise(rows[4:])).cosines(person_rows(quantise(rows[:4]), [3, 1]))
    np.testing.assert_allclose(scores, expected, atol=0.006)


@pytest.mark.parametrize("people", [3, 10, 50, 400])
def test_a_probe_that_is_unlike_everyone_needs_less_and_the_rate_holds(people):
    plain, narrowing = (Calibration(0.16, 0.11, 1, share) for share in (0, 0.2))
    rng = np.random.default_rng(people)
    level = rng.uniform(0, 0.25, (20_000, 1))
    best = -np.sort(
        -np.tanh(rng.normal(level, 0.11 - 0.2 * (0.16 - level).clip(0), (20_000, people)))
    )
    before, after = (own.in_search(best, people).threshold(0.01) for own in (plain, narrowing))
    assert (best[:, 0] > after).mean() <= 0.01
    assert (after <= before + 1e-9).all() and after.min() < before.min()


def test_no_probe_needs_less_of_a_calibration_that_is_no_looser_than_another():
    best = -np.sort(-strangers(50, 30, np.linspace(-1, 3, 50)[:, None]))
    start = Calibration(0.15, 0.1, 1, 0.1)
    for own in (Calibration(0.3, 0.1, 1, 0.1), Calibration(0.1, 0.08, 0, 0.3)):
        before, after = (one.in_search(best, 30) for one in (start, own.no_looser_than(start)))
        assert (after.threshold(0.01) >= before.threshold(0.01)).all()
