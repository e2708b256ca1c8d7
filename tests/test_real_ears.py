"""Accuracy on people whom the bundled model has never seen, through the installed command."""

import csv
from statistics import mean

import pytest
from support import records, run, shared


def ami():
    def views(*names):
        photos = sorted(shared("AMI").glob("*.jpg"))
        return [(photo.name[:3], photo) for photo in photos if photo.name.split("_")[1] in names]

    return views("front", "up", "left"), views("down", "right", "zoom")


def awe():
    def listed(name):
        numbers = [int(word) - 1 for word in (shared("AWE") / name).read_text().split()]
        photos = [shared("AWE") / f"{n // 10 + 1:03}/{n % 10 + 1:02}.png" for n in numbers]
        return [(photo.parent.name, photo) for photo in photos if photo.exists()]

    return listed("train.txt"), listed("test.txt")


@pytest.mark.parametrize(
    ("split", "options", "least_first", "least_named"),
    [(ami, [], 0.98, 0.85), (awe, ["--cropped"], 0.92, 0.45)],
)
def test_members_are_named_and_strangers_are_not(
    split, options, least_first, least_named, tmp_path
):
    enrolled, probes = split()
    members = sorted({subject for subject, _ in enrolled})[:50]
    with (tmp_path / "list.csv").open("w", newline="") as file:
        rows = [row for row in enrolled if row[0] in members]
        csv.writer(file).writerows([("subject", "photo"), *rows])
    run("enroll", "--from", tmp_path / "list.csv", *options)
    assert len(records(run("list", "--json"))) == 50
    answers = records(run("identify", "--json", *options, *(photo for _, photo in probes)))

    first, named, strangers = [], [], []
    for (subject, _), answer in zip(probes, answers, strict=True):
        if subject in members:  # a photo in which no ear is found counts as a miss
            first.append("error" not in answer and answer["candidates"][0]["subject"] == subject)
            named.append(answer.get("subject") == subject)
        else:
            strangers.append(answer.get("subject") is not None)
    print(f"first {mean(first):.1%}, named {mean(named):.1%}, strangers {mean(strangers):.1%}")
    assert mean(first) >= least_first and mean(named) >= least_named and mean(strangers) <= 0.01


def test_an_eye_is_not_enrolled_for_an_ear_that_hair_hides(empty):
    photos = [shared("London") / f"003/neutral_{own}.jpg" for own in ("front", "left_3quarter")]
    empty.enroll_many([("ada", photo) for photo in photos], allow="mismatch")
    assert not empty.people
