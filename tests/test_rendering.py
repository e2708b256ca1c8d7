"""Rendered people, and the labels that come with them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import run

import earmark
from earmark.anatomy import POINTS, project, side_of
from earmark.folders import read_people_folder
from earmark.rendering.camera import Sensor
from earmark.rendering.examples import VIEW_SIDES, aligned_views
from earmark.rendering.head import Head
from earmark.rendering.light import Light
from earmark.rendering.people import Framing, Person
from earmark.rendering.props import Worn
from earmark.rendering.scenes import Pose, Scene, as_located, photo_camera
from earmark.rendering.surfaces import Appearance


def scene(head, side, turn=0, **worn):
    looks = Appearance.draw(np.random.default_rng(3))
    looks = Appearance(looks.tone, looks.oiliness, looks.hair, Worn(**worn))
    return Scene(head, looks, photo_camera(head, Pose(side, turn, 0, 40), (120, 150), 110))


@pytest.mark.parametrize("side", ["left", "right"])
def test_labels_agree_with_each_other(side):
    shot = scene(Head(0, 1), side)
    frame = shot.frame(side)
    assert side_of(frame) == side
    assert np.abs(project(frame, POINTS) - shot.landmarks(side)).mean() < 4
    assert len(shot.points(side)) == 112 and shot.points(side)[:, 2].mean() > 0.5
    assert shot.frame("left" if side == "right" else "right") is None


def test_what_is_worn_hides_the_ear_and_a_turn_narrows_it():
    head = Head(0, 2)
    bare = scene(head, "left").mask("left").sum()
    assert 0.6 * bare < scene(head, "left", earbud=True).mask("left").sum() < 0.95 * bare
    assert scene(head, "left", turn=70).mask("left").sum() < 0.8 * bare


def test_a_left_ear_resembles_the_right_more_than_anybody_elses():
    def shape(head, side):
        points = head.vertices[head.points(side)] * [1 if side == "left" else -1, 1, 1]
        return (points - points.mean(0)).ravel()

    heads = [Head(0, person) for person in range(6)]
    left, right = (np.array([shape(head, side) for head in heads]) for side in ("left", "right"))
    gaps = np.linalg.norm(left[:, None] - right, axis=2)
    assert gaps.argmin(1).tolist() == list(range(6)) and gaps.min() > 0.3


def test_a_seed_gives_the_same_views_and_points_follow_the_ear():
    views, again = aligned_views(5, 0), aligned_views(5, 0)
    assert all(np.array_equal(views[name], again[name]) for name in views)
    assert len(views["pixels"]) == len(VIEW_SIDES)
    first, second = views["points"][:2]
    both = first[:, 2] * second[:, 2] > 0
    assert both.sum() > 20 and np.median(np.abs(first - second)[both, :2]) < 8


def test_views_are_framed_as_the_locator_would_frame_them(model):
    head, looks = Head(0, 1), Appearance.draw(np.random.default_rng(3))
    camera = photo_camera(head, Pose("right", 45, 25, 40), (160, 200), 120)
    shot, rng = Scene(head, replace(looks, worn=Worn()), camera), np.random.default_rng(0)
    pixels = shot.photograph(Light.draw(rng, 0.4), np.zeros(3), Sensor(), rng)
    found, true = np.array(model.detect(pixels)[0].frame), shot.frame("right")
    assert np.abs(found - as_located(true)).sum() < 0.6 * np.abs(found - true).sum()


def test_a_clip_turns_toward_the_camera():
    turns = [own.labels["turn"] for own in Person(0, 0, Framing.CROP).clip(0, "left", seconds=0.4)]
    assert turns == sorted(turns) and 20 <= turns[-1] - turns[0] <= 40


def test_the_command_writes_people_whom_the_locator_agrees_with(tmp_path, model):
    out = tmp_path / "people"
    arguments = "render", "--out", out, "--people=2", "--photos=2", "--both-ears", "--easy"
    assert run(*arguments).returncode == 0
    labels = [json.loads(line) for line in (out / "labels.jsonl").read_text().splitlines()]
    assert [out / own["photo"] for own in labels] == [path for _, path in read_people_folder(out)]
    for own in labels:
        ear, mask = model.detect(out / own["photo"])[0], Image.open(out / own["mask"])
        assert (ear.side, ear.usable) == (own["side"], True)
        assert ear.turn == pytest.approx(own["turn"], abs=25)
        errors = np.subtract([*ear.landmarks.values()], [*own["landmarks"].values()])
        assert np.abs(errors).mean() < 0.04 * ear.box.height
        assert np.abs(np.subtract(mask.getbbox(), ear.box.corners)).max() < 0.12 * ear.box.height
    with pytest.raises(earmark.InputError, match="not empty"):
        earmark.render(out)
