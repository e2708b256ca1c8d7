"""From labelled photos to templates. A photo with no ear stays, and matches nobody."""

from collections.abc import Sequence
from typing import NamedTuple

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.evaluation.causes import Look, look_of
from earmark.evaluation.protocols import Trial
from earmark.evaluation.searches import Sample
from earmark.folders import LabelledPhoto
from earmark.progress import Progress
from earmark.recognition.model import Model
from earmark.recognition.templates import Template


class Shot(NamedTuple):
    subject: str
    photo: str
    template: Template | None
    look: Look = Look()

    @property
    def sample(self) -> Sample:
        return Sample(self.subject, self.template)


def take_shots(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> dict[LabelledPhoto, Shot]:
    shots = {}
    ears = model.try_ears([photo.path for photo in photos], cropped=cropped)
    for photo, ear in zip(progress.track(photos, "Embedding"), ears, strict=True):
        if isinstance(ear, NoEarError):  # leaving it out would flatter the model
            progress.note(f"Counted as a miss: {ear}")
            shots[photo] = Shot(photo.subject, str(photo.path), None, look_of(ear))
        elif isinstance(ear, PhotoError):
            progress.bad_photo(ear)
        else:
            shots[photo] = Shot(photo.subject, str(photo.path), ear.template, look_of(ear))
    return shots


def members_among(probes: Sequence[Shot], enrolled: Sequence[Shot]) -> list[Shot]:
    people = {shot.subject for shot in enrolled}
    members = [shot for shot in probes if shot.subject in people]
    if len({shot.subject for shot in members}) < 2:
        raise InputError(
            "there are too few photos: two people must each have one to enrol, and under the same "
            "name a different one to test"
        )
    return members


def describe(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> dict[LabelledPhoto, Sample]:
    return {
        photo: own.sample for photo, own in take_shots(model, photos, cropped, progress).items()
    }


def describe_trial(
    trial: Trial, model: Model, cropped: bool, progress: Progress
) -> tuple[list[Sample], list[Sample]]:
    """The enrolled samples, and those of the probes whose person is enrolled."""
    enrolled, probes = (
        list(take_shots(model, photos, cropped, progress).values())
        for photos in (trial.enrolled, trial.probes)
    )
    return [own.sample for own in enrolled], [own.sample for own in members_among(probes, enrolled)]
