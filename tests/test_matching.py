"""Grids and the matcher, on made-up descriptors."""

import numpy as np
import pytest
from scipy import ndimage

from earmark.recognition.bundle import GridPart
from earmark.recognition.calibration import Calibration, evidence
from earmark.recognition.grids import ProbeGrid, pack_grid
from earmark.recognition.matching import SHORTLIST, Matcher
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.templates import Template, quantise

SHAPE = (24, 16)
MATCHER = Matcher(Calibration(0, 0.065), GridPart(*SHAPE, 0.3, Calibration(0.05, 0.04, 1)))


def cells(ear, shift=(0, 0), bend=0, weights=1):
    smooth = ndimage.gaussian_filter(
        np.random.default_rng(ear).normal(size=(*SHAPE, 40)), (1, 1, 0)
    )
    row, column = np.indices(SHAPE)
    places = row + shift[1], column + shift[0] + bend * (row / 12 - 1) ** 2
    moved = np.dstack([ndimage.map_coordinates(own, places, mode="nearest") for own in smooth.T.mT])
    moved /= np.linalg.norm(moved, axis=2, keepdims=True)
    return np.dstack([moved, np.broadcast_to(weights, SHAPE)])


def template(ear, photo=0, side="right", grid=True):
    rng = np.random.default_rng([ear, photo])
    vector = np.random.default_rng(ear).normal(size=256) + rng.normal(size=256)
    packed = pack_grid(cells(ear, rng.uniform(-1, 1, 2))) if grid else b""
    return Template(quantise(vector[None])[0], packed, side)


def likeness(first, second):
    return ProbeGrid(pack_grid(first), SHAPE).likeness([pack_grid(second)]).item()


def test_a_warp_is_recovered():
    found = ProbeGrid(pack_grid(cells(0, (1, -1.5), 1)), SHAPE).correspondences(
        [pack_grid(cells(0))]
    )
    column, row = found.places.T
    expected = np.c_[column + 1 + (row / 12 - 1) ** 2, row - 1.5]
    assert np.median(np.abs(found.warped[0] - expected)) < 0.25
    assert likeness(cells(0, (1, -1.5), 1), cells(0)) > 0.9
    assert likeness(cells(0), cells(0)) == pytest.approx(1, abs=0.005)
    assert max(likeness(cells(other), cells(0)) for other in range(1, 20)) < 0.2


def test_a_score_is_the_same_in_any_batch():
    probe, grids = ProbeGrid(template(0).grid, SHAPE), [template(ear, 1).grid for ear in range(21)]
    assert probe.likeness(grids).tolist() == [probe.likeness([own]).item() for own in grids]


def test_only_what_both_show_counts():
    bare = np.ones(SHAPE)
    bare[6:18] = 0
    covered = [np.where(bare[..., None], cells(ear), cells(99, weights=0)) for ear in (0, 1)]
    assert likeness(*covered) < 0.2
    assert likeness(covered[0], cells(0)) > 0.95
    speck = np.zeros(SHAPE)
    speck[10:12, 8:10] = 1
    assert likeness(cells(0, weights=speck), cells(0)) < 0.15
    assert likeness(cells(0, weights=0), cells(0)) == 0


def test_each_enrolled_photo_matches_itself_whichever_ear_it_shows():
    people = {str(ear): [template(ear), template(100 + ear, side="left")] for ear in range(30)}
    photos = [[photo] for own in people.values() for photo in own]
    decisions = MATCHER.identify(photos, PeopleInMemory(people), 0.01)
    assert [own.subject for own in decisions] == [name for name in people for _ in range(2)]
    assert min(own.candidates[0].score for own in decisions) > 0.99


def test_searches_and_claims_agree_and_name_no_stranger():
    people = PeopleInMemory({str(ear): [template(ear), template(ear, 1)] for ear in range(30)})
    [short], [long] = (MATCHER.identify([[template(7, 2)]], people, 0.01, top) for top in (1, 30))
    assert (short.subject, short.threshold) == ("7", long.threshold)
    scores = [own.score for own in long.candidates]
    assert len(scores) == 30 > SHORTLIST and scores == sorted(scores, reverse=True)
    claims = MATCHER.verify_each([template(7, 2)], set(map(str, range(30))), people, 0.001)
    assert [own.candidates for own in claims.values() if own.subject] == [short.candidates]
    assert MATCHER.verify([template(7, 2)], "7", people, 0.001) == claims["7"]
    strangers = MATCHER.identify([[template(ear)] for ear in range(200, 240)], people, 0.01)
    assert not any(own.subject for own in strangers)


def test_templates_with_no_grid_are_decided_on_their_vectors():
    people = PeopleInMemory({str(ear): [template(ear, grid=ear % 2)] for ear in range(30)})
    probes = [[template(ear, 1, grid=grid)] for grid in (True, False) for ear in (4, 5, 200)]
    assert [own.subject for own in MATCHER.identify(probes, people, 0.01)] == ["4", "5", None] * 2


def test_a_comparison_is_the_same_either_way_round():
    photos = [template(ear, photo) for ear in range(3) for photo in range(2)]
    table = MATCHER.compare(photos)
    np.testing.assert_allclose(table, table.T, atol=1e-6)
    np.testing.assert_allclose(table.diagonal(), 1, atol=0.005)
    np.testing.assert_allclose(MATCHER.compare(photos[:2], photos[1:]), table[:2, 1:], atol=1e-5)


@pytest.mark.parametrize("grid", [True, False])
def test_a_strangers_photo_spoils_a_fused_probe(grid):
    people = PeopleInMemory({str(ear): [template(ear, grid=grid)] for ear in range(30)})
    own = [template(7, photo, grid=grid) for photo in (1, 2, 3)]
    assert MATCHER.verify(own, "7", people, 0.001).subject == "7"
    for other in (8, *range(200, 210)):
        mixed = [template(other, 1, grid=grid), *own]
        assert not MATCHER.verify(mixed, "7", people, 0.001).subject
        assert not MATCHER.identify([mixed], people, 0.01)[0].subject


def test_a_flaw_counts_against_a_pair_only_if_both_have_one():
    matcher = Matcher(Calibration(0, 0.065), GridPart(*SHAPE, 0.3, Calibration(0.05, 0.04, 1), 0.9))
    clear = [template(0), template(0, 1)]
    faint = [own._replace(grid=pack_grid(cells(0, weights=0.5))) for own in clear]
    plain, fair = MATCHER.compare(clear + faint), matcher.compare(clear + faint)
    np.testing.assert_allclose(fair[:2], plain[:2], atol=1e-6)
    assert fair[2, 3] < plain[2, 3] - 0.02 and fair[2, 2] > 0.99


def test_no_odds_are_stated_beyond_what_has_been_measured():
    people = PeopleInMemory({str(ear): [template(ear)] for ear in range(30)})
    [sure] = MATCHER.identify([[template(7)]], people, 0.01)
    assert sure.false_match_rate == 1e-4
    assert "under 1 in 1,000)" in evidence(1, sure.threshold, sure.false_match_rate)
