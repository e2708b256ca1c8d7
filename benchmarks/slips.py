"""How often enrolment refuses a person's own photo as a mismatch, and catches another's.

python -m benchmarks.slips FOLDER [MODEL]
"""

import random
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

from benchmarks.timing import heading, row
from earmark import Model, PhotoError
from earmark.evaluation.datasets import read_dataset
from earmark.gallery.people.mismatches import mismatches
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.templates import Template

TRIALS = 300
PEOPLE = 40


def main(folder: Path, model: Model) -> None:
    dataset, people = read_dataset(folder), defaultdict[str, list[Template]](list)
    chosen = sorted({photo.subject for photo in dataset.photos})[:PEOPLE]
    photos = [photo for photo in dataset.photos if photo.subject in chosen]
    ears = model.try_ears([photo.path for photo in photos], cropped=dataset.cropped)
    for photo, ear in zip(photos, ears, strict=True):
        if not isinstance(ear, PhotoError):
            people[photo.subject].append(ear.template)
    names, rng = [name for name, own in people.items() if len(own) > 3], random.Random(0)
    heading(dataset.name, "own refused", "another's caught")
    for others, enrolled in product((0, 3, 25), (1, 3)):
        refused = caught = 0
        for _ in range(TRIALS):
            subject, stranger, *rest = rng.sample(names, others + 2)
            own, *had = rng.sample(people[subject], enrolled + 1)
            rivals = PeopleInMemory({name: people[name][:3] for name in rest} | {subject: had})
            refused += len(mismatches(subject, had, {0: own}, rivals, model.matcher))
            slip = rng.choice(people[stranger])
            caught += len(mismatches(subject, had, {0: slip}, rivals, model.matcher))
        label = f"{enrolled} of theirs enrolled, and {others} other people"
        row(label, f"{refused / TRIALS:.1%}", f"{caught / TRIALS:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Model.load(*sys.argv[2:]))
