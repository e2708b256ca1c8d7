"""Accuracy on people whom the bundled model has never seen, through the installed command."""

import csv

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


def enrol_and_identify(enrolled, probes, tmp_path):
    with (tmp_path / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("subject", "photo"), *enrolled])
    assert run("enroll", "--from", tmp_path / "list.csv").returncode == 0
    answers = records(run("identify", "--json", *(photo for _, photo in probes)))
    return list(zip((subject for subject, _ in probes), answers, strict=True))


@pytest.mark.parametrize(("name", "split", "target"), [("AMI", ami, 0.85), ("AWE", awe, 0.78)])
def test_rank_1(name, split, target, tmp_path):
    answers = enrol_and_identify(*split(), tmp_path)
    hits = sum(answer["candidates"][0]["subject"] == subject for subject, answer in answers)
    assert hits / len(answers) >= target
    [report] = records(run("evaluate", shared(name), "--json"))
    assert report["probes"] == len(answers)
    # The gallery stores int8 templates, which can turn a near tie.
    assert report["measures"]["rank1"]["value"] == pytest.approx(hits / len(answers), abs=0.006)


@pytest.mark.parametrize("split", [ami, awe])
@pytest.mark.parametrize("members", [1, 3, 50])
def test_strangers_are_rarely_named(split, members, tmp_path):
    enrolled, probes = split()
    chosen = sorted({subject for subject, _ in enrolled})[:members]
    answers = enrol_and_identify(
        [photo for photo in enrolled if photo[0] in chosen],
        [photo for photo in enrolled + probes if photo[0] not in chosen],
        tmp_path,
    )
    assert sum(answer["subject"] is not None for _, answer in answers) / len(answers) <= 0.01
