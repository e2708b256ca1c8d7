"""The papers' networks, recipes and experiments."""

import copy
import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from click.testing import CliRunner
from PIL import Image, ImageOps
from support import records, run

import earmark
from benchmarks import textbook
from earmark.cli import app
from earmark.evaluation.datasets import read_dataset
from earmark.experiments.budget import Budget
from earmark.experiments.catalogue import EXPERIMENTS
from earmark.experiments.closed_set import closed_set
from earmark.experiments.copies import split_with_copies
from earmark.experiments.planning import Planner
from earmark.experiments.reproduction import reproduce
from earmark.folders import LabelledPhoto
from earmark.networks import CFDCNet, EARNet, Embedder
from earmark.networks.cfdcnet import GatedNorm
from earmark.networks.templates import to_images
from earmark.progress import SILENT
from earmark.training.data import split_for_training
from earmark.training.embedding.classification import Classification
from earmark.training.explaining.explanations import draw_explanations, explain
from earmark.training.explaining.gradcam import grad_cam
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.run import train


@pytest.fixture
def slight(monkeypatch):
    """The same layers, but few and narrow, so that every experiment can run."""
    monkeypatch.setattr("earmark.networks.cfdcnet._DEPTHS", (1, 2, 1, 1))
    monkeypatch.setattr("earmark.networks.earnet._HIDDEN", 76)
    load, narrow = Recipe.load, {"dimensions": 76}
    monkeypatch.setattr(CFDCNet, "load_densenet", lambda *_: None)
    monkeypatch.setattr("earmark.networks.cfdcnet.timm", Mock())

    def narrowed(name, **own):
        if name.endswith("-ears"):
            own |= {"split": "2:0:1", "batch_size": 8}
            own["rendered_people"] = own.get("rendered_people", 1)
        return load(name, **narrow | own)

    monkeypatch.setattr(Recipe, "load", narrowed)
    tune, few = (
        DescriberRecipe.load,
        {"rendered_people": 4, "validation_people": 2, "batch_size": 4},
    )
    monkeypatch.setattr(DescriberRecipe, "load", lambda name, **own: tune(name, **own | few))
    monkeypatch.setattr("earmark.training.embedding.validation._RENDERED_PEOPLE", 3)


@pytest.mark.parametrize("switches", [{}, {"dynamic": False}, {"eca": False, "pooling": "avg"}])
def test_cfdcnet_equals_its_textbook_form(switches, slight):
    torch.manual_seed(0)
    ours, images = CFDCNet(7, **switches).double(), torch.randn(3, 3, 64, 96).double()
    plain = copy.deepcopy(ours)
    outputs = ours(images), textbook.cfdcnet(plain, images)
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*([own.grad for own in net.parameters()] for net in (ours, plain)))
    torch.testing.assert_close(ours.eval()(images), textbook.cfdcnet(plain.eval(), images))


def test_cfdcnet_takes_densenets_weights_and_computes_the_same():
    torch.manual_seed(0)
    densenet, images = timm.create_model("densenet121"), torch.randn(2, 3, 64, 64)
    densenet(images)  # moves the norms' statistics
    ours = CFDCNet(pooling="avg").eval()
    ours.load_densenet(densenet)
    expected = densenet.eval().forward_features(images)
    torch.testing.assert_close(ours.forward_features(images), expected, rtol=1e-3, atol=1e-3)
    gated = [part for part in ours.modules() if isinstance(part, GatedNorm) and part.eca]
    assert len(gated) == 58 + 3


@pytest.mark.parametrize("kind", [CFDCNet, EARNet])
def test_the_networks_learn_under_mixed_precision(kind, slight):
    torch.manual_seed(0)
    network, images, labels = kind(num_classes=5), torch.randn(2, 3, 64, 64), torch.tensor([1, 3])
    optimiser, losses = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(8):
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert sum(losses[-2:]) / 2 < 0.6 * losses[0], losses


def test_a_new_cfdcnet_has_features_of_one_size_under_either_pooling(slight):
    torch.manual_seed(0)
    images = torch.randn(2, 3, 224, 224)
    largest, mean = (CFDCNet(0, pooling=own)(images).norm() for own in ("max", "avg"))
    assert 0.5 < largest / mean < 2


def test_earnet_has_the_papers_shape():
    with torch.device("meta"):
        network = EARNet(num_classes=164).eval()
        assert network.forward_features(torch.zeros(1, 3, 224, 224)).shape == (1, 256, 13, 13)
    widths = [part.weight.shape[:2] for part in network.modules() if type(part) is torch.nn.Linear]
    assert widths == [(4096, 256 * 6 * 6), (4096, 4096), (164, 4096)]


@pytest.mark.parametrize("name", ["cfdcnet-ami", "earnet"])
def test_a_papers_recipe_makes_a_model_for_a_gallery(name, people, tmp_path, slight, monkeypatch):
    # Export takes seconds for each layer. This leaves one on a large map, and one on a small.
    monkeypatch.setattr("earmark.networks.cfdcnet._DEPTHS", (1, 0, 0, 1))
    monkeypatch.setattr("earmark.networks.earnet._HIDDEN", 44)
    recipe = Recipe.load(name, height=96, width=96, epochs=2, dimensions=44)
    recipe = replace(recipe, local_contrast=name == "earnet")
    model = earmark.Model.load(train(people, tmp_path / "run", recipe))
    photos = sorted(people.glob("*/*.png"))
    np.testing.assert_allclose(model.embed(photos)[:1], model.embed(photos[0]), atol=1e-4)
    with earmark.Gallery.create(tmp_path / "gallery", model=model) as gallery:
        gallery.enroll_many([(photo.parent.name, photo) for photo in photos[::3]], force=True)
        assert gallery.identify(photos[3]).candidates[0].subject == "bao"

    for pair in (False, True):
        file = tmp_path / f"{pair}.png"
        draw_explanations(photos[:2], [tmp_path / "run", None], file, pair=pair, cropped=True)
        assert Image.open(file).width == 3 * 270


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("papers")


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if not name.endswith("-best")])
def test_every_experiment_runs(name, people, out, slight, monkeypatch):
    if not EXPERIMENTS[name].from_model:  # the command's test times a classifier's step
        monkeypatch.setattr("earmark.experiments.reproduction.seconds_a_step", lambda *_, **__: 1)
    [found] = reproduce(name, [people], out, Budget(epochs=1, size=64, repeats=1, rates=1))
    trained = [row.label for row in EXPERIMENTS[name].rows if row.settings is not None]
    assert [row.label for row in found.rows] == trained
    assert all(len(row.cmc) == 8 for row in found.rows)
    if EXPERIMENTS[name].from_model:  # an epoch from scratch is no better than chance
        assert found.rows[0].cmc[0] >= 0.5
    assert json.loads((out / f"{name}-{people.name}.json").read_text())["ran"]["epochs"] == 1
    page = (out / f"{name}-{people.name}.md").read_text()
    assert ("epochs 1 (in full" if EXPERIMENTS[name].from_model else "size 64 (in full") in page
    assert Image.open(out / f"{name}-{people.name}.png").size == (900, 360)


@pytest.fixture
def halves(people, tmp_path):
    for number, person in enumerate(sorted(people.iterdir())):
        shutil.copytree(person, tmp_path / ("tested", "others")[number % 2] / person.name)
    return tmp_path / "tested", tmp_path / "others"


@pytest.mark.parametrize(("name", "align"), [("cfdcnet-best", False), ("earnet-best", True)])
def test_a_network_at_its_best_goes_on_from_other_ears(
    name, align, halves, out, slight, monkeypatch
):
    tested, others = halves
    budget = Budget(epochs=1, size=96, repeats=1, rates=1, pretraining=2)
    planner = Planner(EXPERIMENTS[name], budget, out, ears=read_dataset(others), aligned=align)
    [repeat] = planner.repeats(read_dataset(tested), EXPERIMENTS[name].rows[-1])
    assert [run.dataset.name for run in repeat.waiting()] == ["others", "tested"]
    starts, centres = [], Classification.start_centres

    def watched(task):
        centres(task)
        starts.append(task.head.centres.detach().clone())

    monkeypatch.setattr(Classification, "start_centres", watched)
    [found] = reproduce(name, [tested], out, budget, pretrain_on=others, align=align)
    assert found.ran["pretraining"] == 2 and not repeat.waiting()
    assert len(starts) == len(found.rows) and ("ears aligned" in found.summary) == align
    # CFDCNet and its control both start as the pretrained DenseNet.
    assert torch.cosine_similarity(starts[0], starts[-1]).min() > 0.98


def test_aligned_ears_face_one_way_in_every_run(people, halves, tmp_path):
    tested, others = map(read_dataset, halves)
    experiment = EXPERIMENTS["earnet-best"]
    plain, aligned = (
        Planner(experiment, Budget(), tmp_path, ears=others, aligned=own).repeats(
            tested, experiment.rows[0]
        )[0]
        for own in (False, True)
    )
    assert aligned.run.earlier.file != plain.run.earlier.file
    photos = [LabelledPhoto("ada", people / "ada/0.png"), LabelledPhoto("bao", tmp_path / "m.png")]
    ImageOps.mirror(Image.open(photos[0].path)).save(photos[1].path)

    def likeness(own):
        crops = own.reader(SILENT)(photos, (96, 64)).crops
        return torch.corrcoef(crops.flatten(1).float())[0, 1]

    assert likeness(plain.run) < 0.8
    assert all(likeness(own) > 0.9 for own in (aligned.run, aligned.run.earlier))
    with pytest.raises(earmark.InputError, match="--align"):
        Planner(EXPERIMENTS["fine-tuning"], Budget(), tmp_path, aligned=True)


def test_local_contrast_evens_out_the_light(people):
    pixels = np.array(Image.open(people / "ada/0.png").convert("RGB").resize((64, 96)))
    image = to_images(torch.from_numpy(pixels)[None])
    shaded = image * torch.linspace(0.4, 1, 96)[:, None]
    embedder = Embedder(torch.nn.Flatten(), (96, 64), None, local_contrast=True)
    assert torch.cosine_similarity(embedder(image), embedder(shaded)) > 0.95
    assert embedder(torch.full_like(image, 0.5)).abs().max() < 1e-3


def test_no_network_is_pretrained_on_its_test_photos(people, halves, tmp_path, slight):
    experiment, everyone = EXPERIMENTS["earnet-best"], read_dataset(people)
    planner = Planner(experiment, Budget(), tmp_path, ears=everyone)
    [itself] = planner.repeats(everyone, experiment.rows[0])
    assert itself.final.earlier is None and not itself.trials
    [part] = planner.repeats(read_dataset(halves[0]), experiment.rows[0])
    with pytest.raises(earmark.InputError, match="seen test photos"):
        part.final.split(tmp_path)
    with pytest.raises(earmark.InputError, match="--pretrain-on"):
        Planner(experiment, Budget(), tmp_path)


@pytest.mark.parametrize("name", ["cfdcnet-comparison", "earnet-comparison"])
def test_the_learning_rate_is_chosen_without_the_test_photos(name, people, tmp_path):
    experiment = EXPERIMENTS[name]
    planner = Planner(experiment, Budget(repeats=1), tmp_path)
    [repeat] = planner.repeats(read_dataset(people), experiment.rows[-1])
    (tmp_path / "runs").mkdir()
    for trial, curve in zip(repeat.trials, ([0.2, 1], [0.5, 0.6], [0.5, 0.7]), strict=True):
        assert repeat.waiting()[0] == trial
        training, _, scored = trial.split(tmp_path)
        assert scored and not set(scored) & set(training)
        assert not {*training, *scored} & set(repeat.run.split(tmp_path).test)
        trial.file.write_text(json.dumps({"cmc": curve}))
    [final] = repeat.waiting()
    assert (final.recipe.learning_rate, final.trial) == (0.03, False)


def test_a_finished_model_is_tested_on_several_splits(people):
    [row] = closed_set(people, earmark.Model.load(), repeats=3).rows
    assert len(row.measured["rank1"]) == 3 and len(row.cmc) == 8 and row.cmc[0] > 0.6


def test_the_command_estimates_first_and_repeats_no_run(people, tmp_path, slight):
    arguments = ["reproduce", "earnet-comparison", str(people), "--out", str(tmp_path), "--json"]
    arguments += ["--budget", "epochs=1,size=64,repeats=2,rates=1,people=5,warm_up=0.5"]
    first, again = (CliRunner().invoke(app, arguments, catch_exceptions=False) for _ in range(2))
    assert first.stderr.startswith("Runs to do: 2.") and again.stderr.startswith("Runs to do: 0.")
    assert records(first) == records(again)
    [found] = records(first)
    assert len(found["rows"][0]["measured"]["rank1"]) == 2 and len(found["rows"][0]["cmc"]) == 5
    assert (found["ran"]["people"], found["in_full"]["people"]) == (5, 8)
    assert found["ran"]["warm_up"] == 0.5


def test_a_budgets_settings_reach_every_run_but_override_no_row(halves, tmp_path):
    tested, others = map(read_dataset, halves)
    experiment, budget = EXPERIMENTS["earnet-best"], Budget.parse("batch_size=7,margin=0.3")
    [repeat] = Planner(experiment, budget, tmp_path, ears=others).repeats(
        tested, experiment.rows[0]
    )
    recipes = repeat.run.earlier.recipe, repeat.run.recipe
    assert [(own.batch_size, own.margin) for own in recipes] == [(7, 0.3), (32, 0.3)]


@pytest.mark.parametrize("text", ["20", "epochs=0", "hours=2", "size=big", "settings=1"])
def test_a_bad_budget_is_named(text):
    with pytest.raises(earmark.InputError, match="budget"):
        Budget.parse(text)


def test_only_the_leak_puts_copies_of_test_photos_in_training(people, tmp_path):
    dataset, recipe = read_dataset(people), Recipe.load("earnet")
    honest = split_with_copies(dataset, recipe, "after", tmp_path)
    assert set(honest.test) < set(dataset.photos)
    assert len(honest.training) == 4 * (24 - len(honest.test))
    leaky = split_with_copies(replace(dataset, name="AWE"), recipe, "before", tmp_path)
    assert len(leaky.training) + len(leaky.test) == 96 and set(leaky.test) - set(dataset.photos)


def test_awe_without_its_lists_is_split_at_random(people):
    dataset, recipe = read_dataset(people), Recipe.load("earnet")
    split = split_for_training(replace(dataset, name="AWE"), recipe)
    assert split.training and split == split_for_training(dataset, recipe)


def test_grad_cam_points_at_what_decides():
    backbone = torch.nn.Conv2d(2, 2, 1, bias=False)
    torch.nn.init.dirac_(backbone.weight)
    image = torch.zeros(1, 2, 8, 8)
    image[0, 0, 1, 2] = image[0, 1, 6, 5] = 1
    heat = grad_cam(backbone, lambda: backbone(image)[:, 1].sum(), (8, 8))
    torch.testing.assert_close(heat, image[:, 1])


def test_explain_needs_no_run_for_the_bundled_model(people, tmp_path):
    photos = people / "ada/0.png", people / "ada/1.png"
    assert run("explain", *photos, "--pair", "--out", tmp_path / "why.png").returncode == 0
    assert Image.open(tmp_path / "why.png").width == 2 * 270
    assert run("explain", *photos, "--out", photos[0]).returncode == 2


def test_a_pair_is_explained_by_the_points_at_which_it_matches(people):
    same, other = (
        explain(None, [people / "ada/0.png", people / name], pair=True, cropped=False)
        for name in ("ada/1.png", "bao/1.png")
    )
    assert same.heat.mean() > 1.5 * other.heat.mean() and len(same.links) >= 8
    assert np.abs(same.links[:, 0] - same.links[:, 1]).max() < 0.15
    alone = explain(None, [people / "ada/0.png"], pair=False, cropped=False)
    assert alone.heat[0, 6:18, 4:12].mean() > 2 * alone.heat[0, :, -1].mean()
