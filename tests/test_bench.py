"""Other people's networks, vectors and protocols, and what they get back."""

import csv
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from PIL import Image, ImageOps
from pyeer.eer_stats import calculate_roc, get_eer_values
from support import ear_photo, records, run

import earmark
from earmark import InputError, Model
from earmark.cli import app
from earmark.evaluation import Embeddings, Folds, PairList, compare_models, evaluate
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.report import write_report
from earmark.evaluation.resplitting import plan_trials
from earmark.recognition.runtime import Graph


def noisy(noise, people=20, photos=5):
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(people, 32)), photos, axis=0)
    vectors = (centres + noise * rng.normal(size=centres.shape)).astype(np.float32)
    subjects = [f"={row // photos}" for row in range(len(vectors))]
    return Embeddings(vectors, [f"{own}/{row}.png" for row, own in enumerate(subjects)], subjects)


def test_scores_are_cosines_and_give_pyeers_equal_error_rate(tmp_path):
    made = noisy(1.5)
    made.save(tmp_path / "made.csv")
    [found] = records(run("evaluate", "made.csv", "--scores", "out.csv", "--json", cwd=tmp_path))
    assert found["verdict"] is None and "members_named" not in found["measures"]
    sides = [np.loadtxt(tmp_path / f"out-{kind}.txt") for kind in ("genuine", "impostor")]
    assert list(map(len, sides)) == [20 * 10, 100 * 99 // 2 - 200]
    theirs = get_eer_values(*calculate_roc(*map(list, sides))[1:])[-1]
    assert theirs > 0.05 and found["measures"]["eer"]["value"] == pytest.approx(theirs, abs=0.0025)
    units = made.vectors / np.linalg.norm(made.vectors, axis=1, keepdims=True)
    with (tmp_path / "out.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            assert row["first"].startswith("'=")  # not a formula
            one, other = (int(Path(row[side]).stem) for side in ("first", "second"))
            assert abs(float(row["score"]) - units[one] @ units[other]) < 0.01
            assert int(row["same"]) == (one // 5 == other // 5)


def test_a_paired_interval_finds_what_separate_ones_hide(tmp_path):
    good, worse = noisy(1.4), noisy(1.55)
    found = compare_models(
        good, {"good": good, "again": good, "$_worse$": worse}, protocol=Folds(5)
    )
    rates = [own.measures["eer"] for own in found.evaluations.values()]
    same, gap = (own["eer"] for own in found.differences.values())
    assert (same.low, same.high) == (0, 0) and found.baseline.probes == 100
    assert rates[2].low < rates[0].high and 0 < gap.low < rates[2].value - rates[0].value < gap.high
    for suffix, start in [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")]:
        write_report(found, file := tmp_path / f"curves.{suffix}")
        assert file.read_bytes().startswith(start)
    assert "worse" in file.read_text("utf-8")
    with pytest.raises(InputError, match="ends in"):
        write_report(found, tmp_path / "curves.docx")


def test_folds_probe_each_photo_once_and_none_that_any_model_has_seen(people, model):
    seen = [
        replace(model.bundle, trained_on=[fingerprint(people / name / "0.png")])
        for name in ("ada", "bao")
    ]
    trials = plan_trials(read_dataset(people), seen, Folds(3), 0, False)
    unseen = sorted(people.glob("[c-h]*/*"))
    assert sorted(photo.path for trial in trials for photo in trial.probes) == unseen
    for trial in trials:
        assert sorted(photo.path for photo in trial.enrolled + trial.probes) == unseen


def test_the_other_ear_is_the_mirrored_one(tmp_path, model):
    for person in range(3):
        (folder := tmp_path / "data" / str(person)).mkdir(parents=True)
        for number in range(3):
            ear_photo(person, number).save(folder / f"{number}.png")
        ImageOps.mirror(ear_photo(person, 3)).save(folder / "mirrored.png")
    same, other = (
        plan_trials(read_dataset(folder.parent), [model.bundle], ears, 0, True)[0]
        for ears in ("same-ear", "other-ear")
    )
    assert [photo.path.stem for photo in other.probes] == ["mirrored"] * 3
    assert sorted(same.enrolled + same.probes) == other.enrolled and same.probes


def test_written_vectors_stand_in_for_their_model(people, drawn_templates, tmp_path):
    assert run("embed", people, "--out", tmp_path / "own.npz").returncode == 0
    own = Embeddings.load(tmp_path / "own.npz")
    assert own.subjects == drawn_templates[0] and np.allclose(
        own.vectors, drawn_templates[1], atol=1e-4
    )
    moved = [f"D:\\ears\\{Path(path).parent.name}\\{Path(path).name}" for path in own.photos]
    found = evaluate(people, Embeddings(own.vectors[:0:-1], moved[:0:-1]))  # but for one
    assert ((found.scores.values == -1).sum(), len(found.scores.values)) == (23, 24 * 23 // 2)
    assert found.measures["rank1"].value > 0.7
    np.savez(tmp_path / "pickled.npz", vectors=own.vectors, subjects=np.array(own.subjects, object))
    with pytest.raises(InputError, match="plain arrays"):
        Embeddings.load(tmp_path / "pickled.npz")


def test_listed_pairs_are_scored_as_compare_scores_them(people, model, tmp_path):
    pairs = list(
        combinations([people / "ada/0.png", people / "ada/1.png", people / "bao/0.png"], 2)
    )
    rows = "".join(f"{'Yes' if a.parent == b.parent else 0};{a};{b}\n" for a, b in pairs)
    (file := tmp_path / "pairs.csv").write_text(f"Same;First;Second\n{rows}")
    found = evaluate(PairList(file), model)
    compared = [earmark.compare(*pair, model=model) for pair in pairs]
    assert found.scores.values == pytest.approx([own.score for own in compared], abs=1e-3)
    assert found.measures["true_pairs_matched"].value == compared[0].match
    write_report(found, tmp_path / "pairs.html")
    file.write_text(f"Same;First;Second\n{rows}maybe;a;b")
    with pytest.raises(InputError, match="line 5"):
        evaluate(PairList(file), model)


@pytest.mark.parametrize(
    "command", ["compare a b --model x --model=y", "anchor push --wait 1 --wait 2"]
)
def test_no_repeated_option_is_ignored(command):
    refused = CliRunner().invoke(app, command)
    assert refused.exit_code == 2 and "given 2 times" in refused.output


def network(file, shape):
    """Its embedding is its input, so that the preprocessing can be read off."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> own (float{shape} x) => (float{shape} y) '
        "{ y = Identity(x) }"
    )
    onnx.save(model, file)
    return file


@pytest.mark.parametrize(
    ("shape", "settings", "expected"),
    [
        (
            "[1,3,8,6]",
            {},
            lambda x: ((x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(
                2, 0, 1
            ),
        ),
        (
            "[N,H,W,3]",
            {"mean": [104, 117, 123], "std": [1], "bgr": True, "size": (8, 6)},
            lambda x: x[..., ::-1] - [104, 117, 123],
        ),
        (
            "[N,1,8,6]",
            {"mean": [0.5], "std": [0.5]},
            lambda x: x @ [0.299, 0.587, 0.114] / 127.5 - 1,
        ),
    ],
)
def test_an_imported_network_gets_its_own_preprocessing(tmp_path, shape, settings, expected):
    from earmark.training.export.importing import _wrapped

    bundle = _wrapped(network(tmp_path / "own.onnx", shape), earmark.Preprocessing(**settings))
    pixels = np.asarray(ear_photo(0).resize((6, 8), Image.Resampling.BOX))
    wanted = expected(pixels.astype(float)).ravel()
    assert Graph(bundle.embedder)(pixels[None])[0] == pytest.approx(
        wanted / np.linalg.norm(wanted), abs=1e-5
    )


def test_an_imported_network_is_calibrated_and_runs_a_gallery(tmp_path, people):
    for person in range(10, 22):
        (folder := tmp_path / "others" / str(person)).mkdir(parents=True)
        for number in range(2):
            ear_photo(person, number).save(folder / f"{number}.png")
    file, out = network(tmp_path / "own.onnx", "[1,3,12,8]"), tmp_path / "own.earmark"
    options = (
        "--calibrate-on",
        folder.parent,
        "--trained-on",
        people,
        "--mean",
        "0.5",
        "--std",
        "0.5",
    )
    assert run("import-model", file, "--out", out, "--cropped", *options).returncode == 0
    model = Model.load(out)
    assert model.dimensions == 288 and 0 < model.bundle.calibration.spread < 1
    with earmark.Gallery.create(tmp_path / "gallery", model=model) as gallery:
        gallery.enroll("ada", people / "ada/0.png", force=True)
        assert gallery.identify(people / "ada/0.png").candidates[0].score > 0.99
    with pytest.raises(InputError, match="trained or validated on everyone"):
        evaluate(people, model)
    with pytest.raises(InputError, match="not an ONNX file"):
        earmark.import_model(people / "ada/0.png", tmp_path / "other", [people])


def test_an_own_backbone_is_built_only_when_the_user_names_it(tmp_path, model, monkeypatch):
    from earmark.training.embedding.building import build_embedder
    from earmark.training.recipes.loading import load_recipe

    (tmp_path / "my_ears.py").write_text(
        "from torch import nn\nclass Net(nn.Sequential):\n    def __init__(self):\n"
        "        super().__init__(nn.Conv2d(3, 5, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "absent")  # so that the path is put back
    start = replace(model.bundle, config={"backbone": "my_ears:Net"})
    with pytest.raises(InputError, match="add --backbone my_ears:Net"):
        load_recipe(None, start)
    embedder = build_embedder(load_recipe(None, start, backbone="my_ears:Net"))
    assert type(embedder.backbone).__name__ == "Net" and embedder.neck[1].in_features == 5
