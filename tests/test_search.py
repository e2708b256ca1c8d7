from datetime import date
from functools import partial

import numpy as np
import pytest
from support import ear_photo, random_templates

from earmark.gallery.index import signs
from earmark.gallery.index.screen import Screen
from earmark.gallery.people.recognition import Enrolled
from earmark.recognition.templates import Probes, quantise

rng = np.random.default_rng(0)
KINDS = {
    "spread": rng.normal(size=(3000, 256)),
    "alike": rng.normal(size=(3000, 256)) + 1.5,
    "signs": np.sign(rng.normal(size=(3000, 256)) + 1),  # every byte at an extreme
    "sparse": rng.normal(size=(3000, 256)) ** 5,
}
UNEVEN = np.arange(1, 257) ** -0.4  # as a trained model's dimensions are


@pytest.mark.parametrize("kind", [*KINDS, "equal", "opposite"])
def test_a_batch_finds_what_a_plain_sort_does(small, monkeypatch, kind):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 500)
    small.erase_many(small.subjects())
    templates = np.ones((3000, 256)) if kind == "equal" else KINDS.get(kind, KINDS["alike"])
    rows, probes = templates[40:], templates[:40] * (-1 if kind == "opposite" else 1)
    small.enroll_templates([f"{number:04}" for number in range(len(rows))], rows)
    cosines = Probes(quantise(probes.astype("f"))).cosines(quantise(rows.astype("f"))).T.clip(max=1)
    expected = [
        [(f"{row:04}", own[row]) for row in np.argsort(-own, stable=True)[:5]] for own in cosines
    ]
    for _ in range(3):  # streamed, held, and on threads
        found = [[(c.subject, c.score) for c in own.candidates] for own in small.search(probes)]
        assert found == expected


def test_planes_add_and_rank_as_numbers_do():
    rows, powers = quantise(KINDS["alike"][:1000, :40]), rng.choice([0, 0, 1, 4], 40)
    *planes, everyone = signs.sign_planes(rows)
    totals = (rows > np.floor(rows.mean(0))) @ 2**powers
    digits = signs.weighted_sum(zip(planes, powers, strict=True))
    for wanted in (1, 50, 1000):
        expected = np.flatnonzero(totals >= np.sort(totals)[-wanted])
        assert signs.places(signs.highest(digits, everyone, wanted)).tolist() == expected.tolist()


@pytest.fixture
def crowded(small, monkeypatch):
    """Screened as a large gallery is. Gives the people's rows, and a close probe of some."""
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 2000)
    monkeypatch.setattr("earmark.gallery.index.index.SCREENED_PEOPLE", 1000)
    monkeypatch.setattr("earmark.gallery.index.screen._MOST_PASSING", 1 / 4)
    rows = (random_templates(5000, seed=1) + 0.02) * UNEVEN
    small.enroll_templates([f"{number:04}" for number in range(len(rows))], rows)
    probes = rows[:200] + np.linspace(0.3, 1.6, 200)[:, None] * random_templates(200, 2) * UNEVEN
    exact = small.search(probes)
    small.search(probes[0])  # the second search keeps the rows, and the third screens them
    return probes, exact


def test_a_screened_search_decides_as_an_exact_one(small, crowded):
    probes, exact = crowded
    screened = small.search(probes)
    assert [own.subject for own in screened] == [own.subject for own in exact]
    assert 20 < sum(map(bool, exact)) < 180
    assert all(
        a.candidates[0] == b.candidates[0] for a, b in zip(screened, exact, strict=True) if b
    )
    assert any(a.threshold != b.threshold for a, b in zip(screened, exact, strict=True))


def test_rivals_that_a_screen_misses_let_no_stranger_in(small, crowded, monkeypatch):
    probes, exact = crowded
    honest = Screen.best_rows

    def with_weak_rivals(*arguments):
        best, *rivals = sorted(honest(*arguments))
        return [best, *((score + 0.03, name) for score, name in rivals)]

    monkeypatch.setattr(Screen, "best_rows", with_weak_rivals)
    screened = small.search(probes)
    assert any(a.threshold < b.threshold - 0.005 for a, b in zip(screened, exact, strict=True))
    assert [own.subject for own in screened] == [own.subject for own in exact]


def test_the_screen_follows_writes_and_expiry(small, crowded, monkeypatch):
    probes, _ = crowded
    small.update("0001", expires=date.today())
    small.erase("0000")
    small.enroll_templates(["new"], newcomer := random_templates(1, seed=3))
    asked = np.vstack([probes[:2], newcomer])
    for _ in range(2):
        assert [own.subject for own in small.search(asked)] == [None, "0001", "new"]
    tomorrow = date.today().toordinal() + 1
    monkeypatch.setattr("earmark.gallery.people.recognition.today", lambda: tomorrow)
    assert [own.subject for own in small.search(asked)] == [None, None, "new"]


def test_only_the_grids_that_can_be_matched_are_read(empty, model):
    ears = list(model.ears([ear_photo(n // 6, n % 6) for n in range(14)], cropped=True))
    empty.enroll("ada", [ear.crop() for ear in ears[1:]], cropped=True, force=True)
    probe = [ears[0].template]
    some, every = (empty._read(partial(Enrolled, probes=own)) for own in (probe, ()))
    assert sum(bool(own.grid) for own in some.templates(["ada"])["ada"]) == 10
    assert model.matcher.identify([probe], some, 0.01) == model.matcher.identify(
        [probe], every, 0.01
    )
