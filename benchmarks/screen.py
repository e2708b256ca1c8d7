"""What the screen of a large gallery changes, on rendered people in a crowd of made-up vectors.

The crowd is drawn from a normal distribution with the mean and covariance of those people's.
"""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

import earmark
from benchmarks.people import photo_file
from benchmarks.timing import heading, row
from earmark.gallery.log.view import View
from earmark.gallery.people.recognition import Enrolled, identify
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.templates import Template
from earmark.rendering.people import Framing

_PEOPLE, _MEMBERS, _PHOTOS = 256, 224, 6
_RATES = 0.01, 0.5  # the default, and the loosest, which names the weakest matches


def main(scratch: Path, options: Namespace) -> None:
    # Every other person has hair, earrings, turns and poor light.
    photos = [
        (person, number, photo_file(person, number, Framing.CROP, easy=person % 2 == 0))
        for person in range(_PEOPLE)
        for number in range(_PHOTOS)
    ]
    members = [(f"p{who}", file) for who, number, file in photos if who < _MEMBERS and not number]
    probes = [file for who, number, file in photos if who >= _MEMBERS or number]
    with earmark.Gallery.open(create=True) as gallery:
        gallery.enroll_many(members, cropped=True, force=True)
        model, rng = gallery.model, np.random.default_rng(0)
        ears = [own for own in model.try_ears(probes, cropped=True) if isinstance(own, Ear)]
        vectors, templates = np.array([own.vector for own in ears]), [[e.template] for e in ears]
        mixing = np.linalg.cholesky(np.cov(vectors.T)).T.astype(np.float32)
        columns = "Named by an exact search", "Of those, lost", "Named only when screened"
        heading("Crowd", "False-match rate", "Probes", *columns)
        for size in [own for own in options.sizes if own >= 100_000]:
            names = [f"c{number}" for number in range(gallery.people - len(members), size)]
            noise = rng.standard_normal((len(names), model.dimensions), np.float32)
            gallery.enroll_templates(names, noise @ mixing + vectors.mean(0))
            for _ in range(2):  # after which the index is in memory
                gallery.search(vectors[0])
            for rate in _RATES:
                counts = gallery._read(partial(_counts, templates, rate, model.matcher))
                row(f"{size:,}", f"{rate:.0%}", *(f"{count:,}" for count in counts))


def _counts(probes: list[list[Template]], rate: float, matcher: Matcher, view: View) -> list[int]:
    assert Enrolled(view, screened=True).screen
    exact = [own.subject for own in matcher.identify(probes, Enrolled(view), rate, 1)]
    screened = [own.subject for own in identify(probes, 1, rate, matcher, view)]
    changed = [pair for pair in zip(exact, screened, strict=True) if pair[0] != pair[1]]
    lost, gained = (sum(pair[side] is not None for pair in changed) for side in (0, 1))
    return [len(probes), len(exact) - exact.count(None), lost, gained]
