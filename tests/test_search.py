import runpy

import numpy as np
import onnx
import pytest
from support import ROOT

from earmark.gallery.index.screen import Screen
from earmark.recognition.templates import Probes, inverse_lengths, quantise

rng = np.random.default_rng(0)
KINDS = {
    "spread": rng.normal(size=(3000, 256)),
    "alike": rng.normal(size=(3000, 256)) + 1.5,
    # Every byte at an extreme, where 16-bit sums would overflow first.
    "signs": np.sign(rng.normal(size=(3000, 256)) + 1),
    "sparse": rng.normal(size=(3000, 256)) ** 5,
}


def test_the_shipped_screen_is_built_from_its_source():
    source = runpy.run_path(ROOT / "scripts/build_screen.py")["SOURCE"]
    assert onnx.load(source.with_suffix(".onnx")) == onnx.parser.parse_model(source.read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_the_screen_drops_most_scores_and_none_that_reach_the_floor(kind):
    rows, probes = quantise(KINDS[kind][40:]), Probes(quantise(KINDS[kind][:40]))
    cosines = probes.cosines(rows)
    floor = np.sort(cosines, axis=0)[-3]
    places = Screen(probes).passing(rows, inverse_lengths(rows), floor)
    assert set(np.flatnonzero(cosines >= floor)) <= set(places)
    assert len(places) < cosines.size / 16


@pytest.mark.parametrize("kind", [*KINDS, "equal", "opposite"])
def test_a_batch_finds_what_a_plain_sort_does(small, monkeypatch, kind):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 500)
    for name in small.subjects():
        small.erase(name)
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
