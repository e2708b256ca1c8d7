"""From labelled photos to templates. A photo with no ear stays, and matches nobody."""

from collections.abc import Sequence

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.evaluation.causes import look_of
from earmark.evaluation.protocols import Trial
from earmark.evaluation.searches import Sample
from earmark.folders import LabelledPhoto
from earmark.progress import Progress
from earmark.recognition.model import Model


def describe(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> dict[LabelledPhoto, Sample]:
    samples = {}
    ears = model.try_ears([photo.path for photo in photos], cropped=cropped, keep=False)
    for photo, ear in zip(progress.track(photos, "Embedding"), ears, strict=True):
        if isinstance(ear, NoEarError):  # leaving it out would flatter the model
            progress.note(f"Counted as a miss: {ear}")
            samples[photo] = Sample(photo.subject, None, str(photo.path), look_of(ear))
        elif isinstance(ear, PhotoError):
            progress.bad_photo(ear)
        else:
            samples[photo] = Sample(photo.subject, ear.template, str(photo.path), look_of(ear))
    return samples


def members_among(probes: Sequence[Sample], enrolled: Sequence[Sample]) -> list[Sample]:
    people = {sample.subject for sample in enrolled}
    members = [sample for sample in probes if sample.subject in people]
    if len({sample.subject for sample in members}) < 2:
        raise InputError(
            "there are too few photos: two people must each have one to enrol, and under the same "
            "name a different one to test"
        )
    return members


def describe_trial(
    trial: Trial, model: Model, cropped: bool, progress: Progress
) -> tuple[list[Sample], list[Sample]]:
    """The enrolled samples, and those of the probes whose person is enrolled."""
    enrolled, probes = (
        list(describe(model, photos, cropped, progress).values())
        for photos in (trial.enrolled, trial.probes)
    )
    return enrolled, members_among(probes, enrolled)
