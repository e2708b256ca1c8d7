"""Every figure of an evaluation, with its interval."""

from functools import partial

import numpy as np

from earmark.evaluation.intervals import Bootstrap, Estimate
from earmark.evaluation.metrics import Floats, Integers, PairCounts, cmc, cmc_auc, detection_rate
from earmark.evaluation.pairs import Pairs, Scores
from earmark.evaluation.searches import Searches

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
DECIDED = {name for name, label in LABELS.items() if label.startswith("Defaults")}


def promises(search_rate: float, verify_rate: float) -> dict[str, float]:
    claims = dict.fromkeys(["false_claims_verified", "false_pairs_matched"], verify_rate)
    return {"strangers_named": search_rate} | claims


def search_measures(searches: Searches, seed: int) -> dict[str, Estimate]:
    owner, people, first = searches.owner, searches.people, searches.first
    bootstrap, named = Bootstrap(int(owner.max()) + 1, seed), searches.as_member > 0
    rate = partial(_rate, bootstrap, owner)

    def found(false_rate: float, draw: Floats) -> float:
        members = np.where(first, searches.as_member, -np.inf)
        return detection_rate(members, searches.as_stranger, false_rate, draw[owner])

    return {
        "rank1": rate(searches.ranks <= 1),
        "rank5": rate(searches.ranks <= 5),
        "cmc_auc": bootstrap.estimate(
            lambda draw: cmc_auc(cmc(searches.ranks, people, draw[owner]))
        ),
        "true_claims_verified": rate(searches.true_claims),
        "false_claims_verified": rate(searches.false_claims, people - 1),
        "members_named": rate(first & named),
        "members_misnamed": rate(~first & named),
        "strangers_named": rate(searches.as_stranger > 0),
    } | {
        f"dir_at_fpir_{limit}": bootstrap.estimate(partial(found, limit), len(first))
        for limit in (0.1, 0.01)
    }


def comparison_measures(pairs: Pairs, thresholds: Floats, seed: int) -> dict[str, Estimate]:
    """What `compare` decides for each probe, a row, beside each enrolled photo, a column."""
    people, owner = np.unique(pairs.rows, return_inverse=True)
    rate = partial(_rate, Bootstrap(len(people), seed), owner)
    matches, same = pairs.table > thresholds, pairs.rows[:, None] == pairs.columns
    return {
        "true_pairs_matched": rate(matches.mean(axis=1, where=same)),
        "false_pairs_matched": rate(matches.mean(axis=1, where=~same), len(set(pairs.columns)) - 1),
    }


def listed_measures(scores: Scores, thresholds: Floats, seed: int) -> dict[str, Estimate]:
    """The same for listed pairs. They name nobody, so their first photos are resampled."""
    found = {}
    for name, chosen in [
        ("true_pairs_matched", scores.same),
        ("false_pairs_matched", ~scores.same),
    ]:
        photos, owner = np.unique(scores.first[chosen], return_inverse=True)
        matched = (scores.values > thresholds)[chosen]
        found[name] = _rate(Bootstrap(len(photos), seed), owner, matched)
    return found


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


def _rate(
    bootstrap: Bootstrap, owner: Integers, outcomes: np.ndarray, trials_each: int = 1
) -> Estimate:
    return bootstrap.estimate(
        lambda draw: float(np.average(outcomes, weights=draw[owner])), len(outcomes) * trials_each
    )
