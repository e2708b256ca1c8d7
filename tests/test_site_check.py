"""The verdict on a site's own photos: its arithmetic, its causes, and real galleries."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import ear_photo, files_below, records, run

from earmark import Box, Detection, InputError, NoEarError
from earmark.evaluation import Lists, check_site, evaluate
from earmark.evaluation.causes import Cause, Look, likely_cause, look_of
from earmark.evaluation.intervals import wilson
from earmark.evaluation.verdict import Finding, Verdict
from earmark.recognition.model import Ear
from earmark.recognition.quality import Quality


def tries(named, people, photos=1):
    return [(str(person), person < named) for person in range(people) for _ in range(photos)]


@pytest.mark.parametrize(
    ("members", "strangers", "answer", "more"),
    [
        ((400, 400), (0, 400), "good enough", 0),
        ((20, 20), (0, 20), "probably good enough", 361),
        ((20, 20, 500), (0, 20, 500), "probably good enough", 361),  # photos are not people
        ((18, 20), (0, 20), "probably not good enough", 53),
        ((10, 20), (0, 20), "not good enough", 0),
        ((400, 400), (20, 400), "not good enough", 0),
        ((19, 20), (0, 400), "probably good enough", None),
        ((1, 1), (0, 0), "probably good enough", 381),
    ],
)
def test_an_answer_is_firm_only_with_enough_people(members, strangers, answer, more):
    verdict = Verdict(
        Finding.of(tries(*members), 0.95, at_most=False),
        Finding.of(tries(*strangers), 0.01, at_most=True),
        20,
        [],
    )
    assert (verdict.answer, verdict.more_people) == (answer, more)
    assert verdict.lines()[0].lower().startswith(answer)


@pytest.mark.parametrize("named", [20, 18, 17])
def test_that_many_more_people_are_just_enough(named):
    needed = 20 + Finding.of(tries(named, 20), 0.93, at_most=False).more_people
    intervals = (wilson(named / 20, people) for people in (needed - 1, needed))
    assert [low <= 0.93 <= high for low, high in intervals] == [True, False]


def test_a_blurred_ear_is_not_taken_for_a_covered_one():
    bare = Detection(Box(0, 0, 100, 160), 1)
    view = np.asarray(ear_photo(0).convert("L"))
    sharp, blurred = (
        Ear(
            "", bare.box, True, sharpness, np.ones(1), b"", flaw=Quality(bare, view, sharpness).flaw
        )
        for sharpness in (0.6, 0.2)
    )
    assert blurred.flaw > 0.3 and blurred.obscured == pytest.approx(sharp.obscured)
    assert look_of(blurred).faults == (Cause.BLURRED,)


def test_each_spoilt_photo_gets_its_cause(model):
    photo = ear_photo(0, 3)
    spoilt = {
        Cause.UNCLEAR: photo,
        Cause.OTHER_EAR: ImageOps.mirror(photo),
        Cause.DARK: photo.point(lambda level: level // 5),
        Cause.SMALL: ImageOps.scale(photo, 50 / photo.height),
    }
    clean, *_ = ears = list(model.ears(spoilt.values(), cropped=True))
    causes = [likely_cause(look_of(own), own.side, {clean.side}, [look_of(clean)]) for own in ears]
    assert causes == list(spoilt)
    assert likely_cause(Look(turn=45), None, {None}, [Look(turn=5)]) == Cause.TURNED
    assert likely_cause(Look(turn=45), None, {None}, [Look(turn=40)]) == Cause.UNCLEAR
    [night] = model.try_ears([Image.effect_noise((320, 240), 60).point(lambda level: level // 9)])
    assert isinstance(night, NoEarError) and look_of(night).faults[0] == Cause.DARK


@pytest.fixture
def door(tmp_path, people):
    """Three members, one of them spelt loosely; a stranger; a wall; an enrolled photo."""
    photos = {
        f"{name}/new.png": ear_photo(at, 3) for at, name in enumerate(["Ada", "bao", "chidi"])
    }
    photos |= {"ines/new.png": ear_photo(8), "bao/wall.png": Image.effect_noise((320, 240), 20)}
    for name, photo in (photos | {"chidi/again.png": ear_photo(2, 0)}).items():
        (tmp_path / "door" / name).parent.mkdir(parents=True, exist_ok=True)
        photo.save(tmp_path / "door" / name)
    return tmp_path / "door"


def test_it_foretells_what_a_gallery_decides_and_leaves_no_trace(empty, people, door, tmp_path):
    pairs = [(photo.parent.name, photo) for photo in sorted(people.glob("[a-d]*/[01].png"))]
    empty.enroll_many(pairs, force=True)
    listed = tmp_path / "enrolled.csv"
    listed.write_text("subject;photo\n" + "".join(f"{who};{photo}\n" for who, photo in pairs))
    loose, strict = {"false_match_rate": 0.2}, {"false_match_rate": 1e-9}
    named = [
        sum(
            empty.identify(door / name / "new.png", **rate).subject == name.lower()
            for name in ("Ada", "bao", "chidi")
        )
        for rate in (loose, strict)
    ]
    assert named[0] > named[1]
    empty.journal.keep(30)
    before = files_below(empty.location)
    verdict = check_site(empty, door, **loose)
    assert (verdict.members.named, verdict.members.tries) == (named[0], 4)
    assert (verdict.strangers.tries, verdict.strangers.goal, verdict.enrolled) == (4, 0.2, 4)
    assert ("bao", str(door / "bao/wall.png"), None, Cause.NO_EAR) in verdict.failures
    assert evaluate(Lists(listed, door), **loose).verdict == verdict
    assert files_below(empty.location) == before

    options = "--probes", door, "--gallery", empty.location, "--false-match-rate", "1e-9"
    printed = run("evaluate", *options, "--report", tmp_path / "site.html").stdout
    assert printed.startswith("Not good enough") and f"named in {named[1]} of 4" in printed
    assert "wall.png" in printed and "wall.png" in (tmp_path / "site.html").read_text("utf-8")
    with pytest.raises(InputError, match="no probe is a new photo"):
        check_site(empty, listed)


def test_an_ear_under_two_names_is_a_stranger_who_gets_named(people, tmp_path):
    rows = {"enrol": [("ada", 0), ("twin", 1)], "test": [("ada", 2)]}
    for name, own in rows.items():
        photos = [(who, people / f"ada/{at}.png") for who, at in own]
        photos += [("bao", people / f"bao/{len(own)}.png")]
        lines = "".join(f"{who},{photo}\n" for who, photo in photos)
        (tmp_path / f"{name}.csv").write_text(f"subject,photo\n{lines}")
    options = "--enroll", "enrol.csv", "--probes", "test.csv", "--false-match-rate", "20%"
    [found] = records(run("evaluate", *options, "--target", "90", "--json", cwd=tmp_path))
    verdict = found["verdict"]
    assert (found["promised"]["strangers_named"], verdict["members"]["goal"]) == (0.2, 0.9)
    assert ("ada", "twin") in [(own["subject"], own["named"]) for own in verdict["failures"]]
    assert verdict["strangers"]["named"] >= 1 and not verdict["strangers"]["met"]
