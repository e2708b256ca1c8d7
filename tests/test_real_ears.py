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


def enrol_and_identify(enrolled, probes, tmp_path, *options):
    with (tmp_path / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("subject", "photo"), *enrolled])
    run("enroll", "--from", tmp_path / "list.csv", *options)
    assert len(records(run("list", "--json"))) == len({subject for subject, _ in enrolled})
    answers = records(run("identify", "--json", *options, *(photo for _, photo in probes)))
    return list(zip((subject for subject, _ in probes), answers, strict=True))


@pytest.mark.parametrize(
    ("name", "split", "target", "options"),
    [("AMI", ami, 0.93, []), ("AWE", awe, 0.85, []), ("AWE", awe, 0.88, ["--cropped"])],
)
def test_rank_1(name, split, target, options, tmp_path):
    answers = enrol_and_identify(*split(), tmp_path, *options)
    # A photo in which no ear is found counts as a miss.
    hits = sum(
        "error" not in got and got["candidates"][0]["subject"] == own for own, got in answers
    )
    print(f"{name} {options}: Rank-1 {hits / len(answers):.1%}")
    assert hits / len(answers) >= target
    if options:
        [report] = records(run("evaluate", shared(name), "--json", *options))
        assert report["measures"]["rank1"]["value"] == pytest.approx(hits / len(answers))


@pytest.mark.parametrize(("split", "members"), [(ami, 3), (ami, 50), (awe, 50)])
def test_strangers_are_rarely_named(split, members, tmp_path):
    enrolled, probes = split()
    chosen = sorted({subject for subject, _ in enrolled})[:members]
    answers = enrol_and_identify(
        [photo for photo in enrolled if photo[0] in chosen],
        [photo for photo in enrolled + probes if photo[0] not in chosen],
        tmp_path,
    )
    named = sum(answer.get("subject") is not None for _, answer in answers)
    print(f"{split.__name__}, {members} enrolled: {named} of {len(answers)} strangers named")
    assert named / len(answers) <= 0.01
