"""Every figure of an evaluation, from enrolled and probe templates."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from earmark.evaluation.intervals import Bootstrap, Estimate
from earmark.evaluation.metrics import (
    Floats,
    PairCounts,
    Templates,
    cmc,
    cmc_auc,
    detection_rate,
    person_scores,
    ranks,
)
from earmark.recognition.calibration import RIVALS, SEARCH_RATE, VERIFY_RATE, Calibration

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
    "true_pairs_matched": "Defaults: true pairs matched",
    "false_pairs_matched": "Defaults: false pairs matched",
}
PROMISES = {
    "strangers_named": SEARCH_RATE,
    "false_claims_verified": VERIFY_RATE,
    "false_pairs_matched": VERIFY_RATE,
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
    scores = person_scores(enrolled, probes.rows)
    truth = np.searchsorted(np.unique(enrolled.subjects), probes.subjects)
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
        own = calibration.in_claim(rivals, scores.shape[1]).threshold(VERIFY_RATE)[:, None]
        if rank == best.shape[1] - 1:
            thresholds[:] = own
        np.put_along_axis(thresholds, order[:, [rank]], own, axis=1)
    return thresholds


class OpenSet(NamedTuple):
    """Each probe's best scores, less the gallery's threshold: above 0 names somebody."""

    as_member: Floats
    as_stranger: Floats
    first: np.ndarray  # whether, as a member, its own person ranked first


def open_set(searches: Searches, seed: int) -> OpenSet:
    """Two galleries of half the people each: every probe is a member once and a stranger once."""
    half = np.random.default_rng(seed).permutation(searches.scores.shape[1]) % 2
    as_member, as_stranger = np.empty((2, len(searches.scores)))
    first = np.empty(len(searches.scores), bool)
    for side in (0, 1):
        rows = np.flatnonzero(half == side)
        scores = searches.scores[:, rows]
        strangers = searches.calibration.in_search(-np.sort(-scores), len(rows))
        scores = scores - strangers.threshold(SEARCH_RATE)[:, None]
        member = half[searches.truth] == side
        as_member[member] = scores[member].max(axis=1)
        as_stranger[~member] = scores[~member].max(axis=1)
        first[member] = ranks(scores[member], np.searchsorted(rows, searches.truth[member])) == 1
    return OpenSet(as_member, as_stranger, first)


def open_set_measures(searches: Searches, seed: int) -> dict[str, Estimate]:
    as_member, as_stranger, first = open_set(searches, seed)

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


def comparison_measures(
    enrolled: Templates, probes: Templates, searches: Searches
) -> dict[str, Estimate]:
    """What `compare` decides for each probe beside each enrolled photo."""
    threshold = searches.calibration.in_comparison().threshold(VERIFY_RATE)
    true, false = np.empty((2, len(probes.rows)))
    for subject in np.unique(probes.subjects):
        own, same = probes.subjects == subject, enrolled.subjects == subject
        matches = probes.rows[own] @ enrolled.rows.T > threshold
        true[own], false[own] = matches[:, same].mean(axis=1), matches[:, ~same].mean(axis=1)
    return {
        "true_pairs_matched": searches.rate(true),
        "false_pairs_matched": searches.rate(false, searches.scores.shape[1] - 1),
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
