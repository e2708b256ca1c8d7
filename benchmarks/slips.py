"""How often enrolment refuses a person's own photo as a mismatch, and catches another's.

python -m benchmarks.slips FOLDER [MODEL]
"""

import random
import sys
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from statistics import mean

from benchmarks.timing import heading, row
from earmark import Model
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.searches import RememberingMatcher
from earmark.gallery.people.admission import flaw
from earmark.gallery.people.mismatches import mismatches
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.templates import Template

TRIALS = 500
PEOPLE = 40
COLUMNS = "own refused", "other ear refused", "another's caught", "of the same side"
CASES = {"1 enrolled": (1, True), "3 enrolled": (3, True), "among 3 new ones": (3, False)}

People = Mapping[str, list[Template]]


def outcomes(
    people: People, matcher: Matcher, others: int, count: int, enrolled: bool
) -> dict[str, list[bool]]:
    """Whether one more photo is refused, beside `count` that are enrolled or come with it."""
    names, rng = [name for name, own in people.items() if len(own) > count], random.Random(0)
    refused = defaultdict(list)
    for _ in range(TRIALS):
        subject, stranger, *rest = rng.sample(names, others + 2)
        own, *had = rng.sample(people[subject], count + 1)
        slip, place = rng.choice(people[stranger]), 0 if enrolled else rng.randint(0, count)
        rivals = PeopleInMemory({name: people[name][:3] for name in rest} | {subject: had})
        for photo in (own, slip):
            offered = [photo] if enrolled else [*had[:place], photo, *had[place:]]
            odd = mismatches(subject, had * enrolled, dict(enumerate(offered)), rivals, matcher)
            same_side = any(photo.side == one.side for one in had)
            columns = (0, 1)[: 2 - same_side] if photo is own else (2, 3)[: 1 + same_side]
            for column in columns:
                refused[COLUMNS[column]].append(place in odd)
    return refused


def main(folder: Path, model: Model) -> None:
    dataset, people = read_dataset(folder), defaultdict[str, list[Template]](list)
    chosen = sorted({photo.subject for photo in dataset.photos})[:PEOPLE]
    photos = [photo for photo in dataset.photos if photo.subject in chosen]
    ears = model.try_ears([photo.path for photo in photos], cropped=dataset.cropped)
    for photo, ear in zip(photos, ears, strict=True):
        if isinstance(ear, Ear) and not flaw(ear, ()):
            people[photo.subject].append(ear.template)
    matcher = RememberingMatcher(model.bundle)
    heading(dataset.name, *COLUMNS)
    for others, (label, case) in product((0, 25), CASES.items()):
        refused = outcomes(people, matcher, others, *case)
        shares = (refused[column] and f"{mean(refused[column]):.1%}" for column in COLUMNS)
        row(f"{label}, and {others} other people", *shares)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Model.load(*sys.argv[2:]))
