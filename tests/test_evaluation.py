import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import records, run, shared

from earmark import InputError
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.measures import LABELS
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.splits import CLOSED_SET_SHARES, Protocol, split_photos
from earmark.folders import LabelledPhoto


def labelled(counts):
    return [
        LabelledPhoto(str(person), Path(f"{person}/{photo}"))
        for person, count in enumerate(counts)
        for photo in range(count)
    ]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=20), st.integers(0, 99))
def test_a_split_is_a_partition_that_trains_on_everyone(counts, seed):
    photos = labelled(counts)
    parts = split_photos(photos, CLOSED_SET_SHARES, seed)
    assert sorted(photo for part in parts for photo in part) == sorted(photos)
    assert len({photo.subject for photo in parts[0]}) == len(counts)
    assert parts == split_photos(photos, CLOSED_SET_SHARES, seed)


def test_seven_photos_a_person_still_split_8_1_1():
    parts = split_photos(labelled([7] * 100), CLOSED_SET_SHARES, 0)
    assert [len(part) for part in parts] == [560, 70, 70]
    assert max(Counter(photo.subject for photo in parts[2]).values()) == 1


@pytest.mark.parametrize(("name", "sizes"), [("AMI", (700, 300, 300)), ("AWE", (999, 600, 400))])
def test_known_layouts_are_unseen_by_the_bundled_model(name, sizes, model):
    dataset = read_dataset(shared(name))
    assert (len(dataset.photos), len(dataset.enrolled), len(dataset.probes)) == sizes
    seen = {*model.bundle.trained_on, *model.bundle.validated_on}
    assert not seen & {fingerprint(photo.path) for photo in dataset.photos}


def test_the_earvn_layout(tmp_path, people):
    shutil.copytree(people / "ada", tmp_path / "EarVN1.0/Images/001.ALI_HD")
    for folder in (tmp_path, tmp_path / "EarVN1.0", tmp_path / "EarVN1.0/Images"):
        dataset = read_dataset(folder)
        assert (dataset.name, len(dataset.photos)) == ("EarVN1.0", 3)


def test_no_protocol_tests_on_what_the_model_has_seen(people, model):
    def prints(pattern):
        return [fingerprint(path) for path in people.glob(pattern)]

    dataset = read_dataset(people)
    bundle = replace(
        model.bundle, trained_on=prints("[a-d]*/0.png"), validated_on=prints("[a-e]*/1.png")
    )
    unseen = plan_trial(dataset, [bundle], Protocol.UNSEEN_PEOPLE, 0)
    assert {photo.subject for photo in unseen.enrolled + unseen.probes} == {
        "farah",
        "goran",
        "hana",
    }
    closed = plan_trial(dataset, [bundle], Protocol.CLOSED_SET, 0)
    assert [photo.path for photo in closed.probes] == sorted(people.glob("[a-d]*/2.png"))
    for protocol in Protocol:
        with pytest.raises(InputError):
            plan_trial(dataset, [replace(bundle, trained_on=prints("*/*"))], protocol, 0)


def test_json_and_report(tmp_path, people):
    data = shutil.copytree(people, tmp_path / "<script>")
    (data / "ada/empty.jpg").touch()
    finished = run("evaluate", data, "--json", "--report", tmp_path / "out/report.html")
    [found] = records(finished)
    assert finished.returncode == 2 and "empty.jpg: the file is empty" in finished.stderr
    assert found["enrolled"] + found["probes"] == 24
    assert found["measures"].keys() == LABELS.keys()
    assert all(m["low"] <= m["value"] <= m["high"] for m in found["measures"].values())
    assert found["cmc"][0] == found["measures"]["rank1"]["value"] == 1
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/svg+xml") == 3
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_the_tampering_experiment(tmp_path, people):
    finished = run("reproduce", "tampering", people, "--out", tmp_path, "--json")
    [found] = records(finished)
    curves = found["cmc"]
    assert curves["unprotected before"] == curves["protected before"] == curves["protected after"]
    assert curves["unprotected after"][0] < 0.5 < curves["protected after"][0]
    assert found["repairs"] == 1 and len(list(tmp_path.glob("*.png"))) == 1
