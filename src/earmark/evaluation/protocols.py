"""Which photos are enrolled and which are probes, given what the model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.splits import CLOSED_SET_SHARES, Protocol, split_photos
from earmark.folders import LabelledPhoto
from earmark.recognition.bundle import Bundle


@dataclass(frozen=True)
class Trial:
    enrolled: list[LabelledPhoto]
    probes: list[LabelledPhoto]
    method: str
    across: bool = False  # only pairs of a probe and an enrolled photo are compared


def plan_trial(dataset: Dataset, bundles: Sequence[Bundle], protocol: Protocol, seed: int) -> Trial:
    """No probe is ever a photo that one of the models was trained or validated on."""
    prints = dataset.fingerprints
    trained_on = {own for bundle in bundles for own in bundle.trained_on}
    validated_on = {own for bundle in bundles for own in bundle.validated_on}
    trained = [photo for photo in dataset.photos if prints[photo] in trained_on]
    seen = {*trained, *(photo for photo in dataset.photos if prints[photo] in validated_on)}
    if protocol == Protocol.CLOSED_SET:
        trial = _closed_set(dataset, trained, seen, seed)
    else:
        trial = _unseen_people(dataset, {photo.subject for photo in seen}, seed)
    # A second copy of an enrolled file would be a free hit.
    enrolled_prints = {prints[photo] for photo in trial.enrolled} - {""}
    probes = [photo for photo in trial.probes if prints[photo] not in enrolled_prints]
    method = trial.method
    if any(dataset.sha256 in bundle.config.get("calibrated_on", ()) for bundle in bundles):
        method += "; the model was calibrated on these people, so this is validation, not a test"
    # In a closed set, a pair of two training photos would flatter.
    return Trial(trial.enrolled, probes, method, protocol == Protocol.CLOSED_SET)


def _closed_set(
    dataset: Dataset, trained: list[LabelledPhoto], seen: set[LabelledPhoto], seed: int
) -> Trial:
    unseen = [photo for photo in dataset.photos if photo not in seen]
    if not trained:
        enrolled, _, probes = split_photos(unseen, CLOSED_SET_SHARES, seed)
        method = f"photos split 8:1:1 with seed {seed}; the model was not trained on these people"
        return Trial(enrolled, probes, method)
    people = {photo.subject for photo in trained}
    probes = [photo for photo in unseen if photo.subject in people]
    if not probes:
        raise InputError(
            f"the model has seen every photo of its people in {dataset.name}. "
            "Train with --protocol closed-set to keep some for testing"
        )
    return Trial(trained, probes, "enrol the model's training photos; identify its test photos")


def _unseen_people(dataset: Dataset, seen_people: set[str], seed: int) -> Trial:
    photos = [photo for photo in dataset.photos if photo.subject not in seen_people]
    if not photos:
        raise InputError(
            f"the model was trained or validated on everyone in {dataset.name}. Test it on other "
            "people, or use --protocol closed-set if it was trained that way"
        )
    if dataset.standard_split:
        enrolled = [photo for photo in photos if photo.path in dataset.enrolled]
        probes = [photo for photo in photos if photo.path in dataset.probes]
        method = dataset.standard_split
    else:
        enrolled, probes = split_photos(photos, (0.6, 0.4), seed)
        method = f"photos split 60:40 with seed {seed}"
    if seen_people:
        method += f"; {len(seen_people)} people whom the model has seen are left out"
    return Trial(enrolled, probes, method)
