"""Every figure of an evaluation, from enrolled and probe templates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from earmark.evaluation.intervals import Bootstrap, Estimate
from earmark.evaluation.metrics import (
    Floats,
    PairCounts,
    Templates,
    cmc,
    cmc_auc,
    detection_rate,
    ranks,
)
from earmark.recognition.calibration import RIVALS, SEARCH_RATE, VERIFY_RATE, Calibration
from earmark.recognition.templates import Probes, person_rows, quantise

LABELS = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "cmc_auc": "Area under the CMC",
    "eer": "Equal error rate",
    "tar_at_fmr_0.01": "TAR at 1% FMR",
    "tar_at_fmr_0.001": "TAR at 0.1% FMR",
    "dir_at_fpir_0.1": "Open set: found at 10% FPIR",
    "dir_at_fpir_0.01": "Open set: found at 1% FPIR",
    "members_named": "Defaults: members named",
    "members_misnamed": "Defaults: members misnamed",
    "strangers_named": "Defaults: strangers named",
    "true_claims_verified": "Defaults: true claims verified",
    "false_claims_verified": "Defaults: false claims verified",
}


@dataclass(frozen=True)
class Searches:
    """Probes searched as a gallery would. Every probe's person is enrolled."""

    scores: Floats  # (probes, enrolled people)
    truth: np.ndarray  # each probe's own column
    owner: np.ndarray  # each probe's person, numbered among those who have probes
    calibration: Calibration
    bootstrap: Bootstrap

    def rate(self, outcomes: np.ndarray, trials_each: int = 1) -> Estimate:
        return self.bootstrap.estimate(
            lambda draw: float(np.average(outcomes, weights=draw[self.owner])),
            len(outcomes) * trials_each,
        )


def prepare_searches(
    enrolled: Templates, probes: Templates, calibration: Calibration, seed: int
) -> Searches:
    names, counts = np.unique(enrolled.subjects, return_counts=True)
    people = person_rows(
        quantise(enrolled.rows[np.argsort(enrolled.subjects, stable=True)]), counts.tolist()
    )
    scores = Probes(quantise(probes.rows)).cosines(people).T
    truth = np.searchsorted(names, probes.subjects)
    owners, owner = np.unique(truth, return_inverse=True)
    return Searches(scores, truth, owner, calibration, Bootstrap(len(owners), seed))


def closed_set_measures(searches: Searches) -> tuple[dict[str, Estimate], Floats]:
    """With everyone enrolled: ranks, claims under the default policy, and the CMC curve."""
    scores, people = searches.scores, searches.scores.shape[1]
    places = ranks(scores, searches.truth)
    verified = scores > _claim_thresholds(scores, searches.calibration)
    true_claims = verified[np.arange(len(places)), searches.truth]
    false_claims = (verified.sum(axis=1) - true_claims) / (people - 1)
    measures = {
        "rank1": searches.rate(places <= 1),
        "rank5": searches.rate(places <= 5),
        "cmc_auc": searches.bootstrap.estimate(
            lambda draw: cmc_auc(cmc(places, people, draw[searches.owner]))
        ),
        "true_claims_verified": searches.rate(true_claims),
        "false_claims_verified": searches.rate(false_claims, people - 1),
    }
    return measures, cmc(places, people, np.ones(len(places)))


def _claim_thresholds(scores: Floats, calibration: Calibration) -> Floats:
    """For each probe and claimed person. Only the best few are among their own rivals."""
    order = np.argsort(-scores)[:, : RIVALS + 1]
    best, thresholds = np.take_along_axis(scores, order, axis=1), np.empty(scores.shape)
    for rank in reversed(range(best.shape[1])):
        rivals = np.delete(best, rank, axis=1)
        own = calibration.verify_threshold(rivals, scores.shape[1], VERIFY_RATE)[:, None]
        if rank == best.shape[1] - 1:
            thresholds[:] = own
        np.put_along_axis(thresholds, order[:, [rank]], own, axis=1)
    return thresholds


def open_set_measures(searches: Searches, seed: int) -> dict[str, Estimate]:
    """Two galleries of half the people each: every probe is a member once and a stranger once."""
    half = np.random.default_rng(seed).permutation(searches.scores.shape[1]) % 2
    # Best scores, less the gallery's threshold: above 0 names somebody.
    as_member, as_stranger = np.empty((2, len(searches.scores)))
    first = np.empty(len(searches.scores), bool)
    for side in (0, 1):
        rows = np.flatnonzero(half == side)
        scores = searches.scores[:, rows]
        best = -np.sort(-scores)
        scores = (
            scores - searches.calibration.search_threshold(best, len(rows), SEARCH_RATE)[:, None]
        )
        member = half[searches.truth] == side
        as_member[member] = scores[member].max(axis=1)
        as_stranger[~member] = scores[~member].max(axis=1)
        first[member] = ranks(scores[member], np.searchsorted(rows, searches.truth[member])) == 1

    def found(false_rate: float, draw: Floats) -> float:
        members = np.where(first, as_member, -np.inf)
        return detection_rate(members, as_stranger, false_rate, draw[searches.owner])

    return {
        f"dir_at_fpir_{rate}": searches.bootstrap.estimate(partial(found, rate), len(first))
        for rate in (0.1, 0.01)
    } | {
        "members_named": searches.rate(first & (as_member > 0)),
        "members_misnamed": searches.rate(~first & (as_member > 0)),
        "strangers_named": searches.rate(as_stranger > 0),
    }


def pair_measures(pairs: PairCounts, seed: int) -> dict[str, Estimate]:
    bootstrap, trials = Bootstrap(len(pairs.genuine), seed), int(pairs.genuine.sum())

    def accepted(false_rate: float, draw: Floats) -> float:
        return pairs.curve(draw).true_accept_rate(false_rate)

    return {
        "eer": bootstrap.estimate(lambda draw: pairs.curve(draw).equal_error_rate(), trials)
    } | {
        f"tar_at_fmr_{rate}": bootstrap.estimate(partial(accepted, rate), trials)
        for rate in (0.01, 0.001)
    }
