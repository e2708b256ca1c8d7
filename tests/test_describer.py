"""Training the describer and the locator."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import portrait, run

import earmark
from earmark.networks.describer import DescriberNetwork
from earmark.networks.locator import LocatorGraph, LocatorNetwork
from earmark.progress import SILENT
from earmark.recognition.runtime import Graph
from earmark.rendering.examples import aligned_views, scenes
from earmark.training.describing.calibrating import calibrated
from earmark.training.describing.pairs import Oddities, RenderedEars, rendered_pairs
from earmark.training.describing.task import Describing
from earmark.training.export.graphs import export_quantised, stored_weights
from earmark.training.locating.run import train_locator
from earmark.training.locating.scenes import Scenes, views_of
from earmark.training.locating.task import Locating
from earmark.training.loop.trainer import Trainer
from earmark.training.plan import Plan
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.loading import load_recipe
from earmark.training.recipes.locating import LocatorRecipe
from earmark.training.rendered import rendered

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def ears(tmp_path_factory):
    return RenderedEars(**rendered(aligned_views, 0, 3, tmp_path_factory.mktemp("ears"), SILENT))


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    arrays = rendered(scenes, 0, 2, tmp_path_factory.mktemp("scenes"), SILENT)
    flat = {name: array.flatten(0, 1) for name, array in arrays.items()}
    return Scenes(**flat, exact=torch.ones(8, dtype=torch.bool))


def losses(task, recipe):
    trainer = Trainer(task, recipe, CPU)
    return [trainer.advance() for _ in range(trainer.total_steps)]


def test_stored_arrays_are_the_rendered_ones(ears):
    for name, array in aligned_views(0, 2).items():
        np.testing.assert_array_equal(getattr(ears, name)[2], array)


def test_points_stay_on_the_ear_in_augmented_views(ears):
    torch.manual_seed(0)
    views = rendered_pairs(ears, torch.arange(3).repeat(4), Oddities())
    under = torch.nn.functional.grid_sample(views.shown, views.points[:, None], align_corners=False)
    assert under[:, 0, 0][views.visible > 0.5].mean() > 0.8
    assert 0.25 < views.shown.mean() < 0.7


def test_a_scenes_frames_and_places_agree_in_augmented_views(shots):
    torch.manual_seed(0)
    views = views_of(shots.where(torch.tensor([0, 1, 4, 5]).repeat(6)))
    errors = []
    for frames, shown, places in zip(views.frames, views.shown, views.places, strict=True):
        frame = frames[frames.nan_to_num()[..., :2].det().abs().argmax()]
        pixels = (shown > 0.9).nonzero().flip(1) * 8 + 4
        errors += (places[shown > 0.9] @ frame[:, :2].T + frame[:, 2] - pixels).norm(dim=1).tolist()
    assert len(errors) > 300 and np.median(errors) < 5


def test_both_networks_learn_from_scratch(ears, shots):
    torch.manual_seed(0)
    recipe = DescriberRecipe(epochs=1, examples=75, batch_size=3, learning_rate=1e-3, margin=0)
    task = Describing(DescriberNetwork(pretrained=False), ears, None, recipe)

    @torch.no_grad()
    def on_the_same_views():
        torch.manual_seed(1)
        return np.mean([task(torch.arange(3), 0, CPU) for _ in range(10)])

    before = on_the_same_views()
    losses(task, recipe)
    assert on_the_same_views() < 0.8 * before
    recipe = LocatorRecipe(epochs=1, examples=160, batch_size=4)
    found = losses(Locating(LocatorNetwork(pretrained=False), shots, None, recipe), recipe)
    assert np.mean(found[-8:]) < 0.8 * np.mean(found[:8])


def test_an_export_in_8_bits_agrees_and_training_can_go_on_from_it(model, shots):
    graph = LocatorGraph(LocatorNetwork(download=False)).eval()
    graph.load_state_dict(stored_weights(model.bundle.locator.weights))
    pixels = shots.pixels[:, :128, :96].contiguous()
    expected = graph(pixels).detach().numpy()
    exported = export_quantised(graph, pixels, free=(0, 1, 2))
    assert len(exported.weights) < 1.1 * sum(own.numel() for own in graph.parameters())
    graph.load_state_dict(stored_weights(exported.weights))
    for found in Graph(*exported)(pixels.numpy()), graph(pixels).detach().numpy():
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_fine_tuning_keeps_the_terms_and_is_no_less_strict(people, model, tmp_path):
    settings = "rendered_people=4", "validation_people=4", "batch_size=4", "epochs=1"
    arguments = ["train", people, "--from", "bundled", "--out", tmp_path]
    finished = run(*arguments, *(f"--set={setting}" for setting in settings))
    assert finished.returncode == 0, finished.stderr
    tuned = earmark.Model.load(tmp_path / "model.earmark")
    assert tuned.bundle.weights != model.bundle.weights
    assert set(tuned.bundle.trained_on) > set(model.bundle.trained_on)
    assert re.search(r"Earlier data:.* EarVN1.0", tuned.card) and "non-commercial" in tuned.card
    before, after = (own.matcher.in_comparison.threshold(0.001) for own in (model, tuned))
    assert after >= before
    assert earmark.compare(people / "ada/0.png", people / "ada/1.png", model=tuned)
    assert not earmark.compare(people / "ada/0.png", people / "bao/1.png", model=tuned)


def test_fine_tuning_keeps_a_start_that_is_stricter_than_the_recipe(model, tmp_path):
    strict = replace(model.bundle.grid.calibration, allowance=2, narrowing=0)
    start = replace(model.bundle, grid=replace(model.bundle.grid, calibration=strict))
    plan = Plan(None, None, start, start.locator, tmp_path)
    tuned, _ = calibrated(start, plan, DescriberRecipe(validation_people=2), SILENT)
    assert (tuned.grid.calibration.allowance, tuned.grid.calibration.narrowing) == (2, 0)


def test_a_locator_goes_on_from_a_bundle_and_takes_its_place(people, model, tmp_path):
    rows = ["photo,subject,x,y,width,height"]
    for person in range(4):
        portrait(person).save(tmp_path / f"{person}.jpg")
        box = model.detect(portrait(person))[0].box
        rows.append(",".join(map(str, [f"{person}.jpg", person, *box])))
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    small = {"epochs": 1, "examples": 16, "batch_size": 8, "rendered_people": 2}
    recipe = LocatorRecipe.load("locator", **small, learning_rate=1e-5)
    new = earmark.Model.load(train_locator(tmp_path, people, tmp_path / "run", recipe, model))
    assert replace(new.bundle, locator=model.bundle.locator) == model.bundle
    assert new.bundle.locator.weights != model.bundle.locator.weights
    assert "2 boxed photos" in new.card and "in 100.0%" in new.bundle.locator.card
    assert new.detect(portrait(5))[0].side == "right"


@pytest.mark.parametrize(("name", "ending"), [("bundled", ""), ("open", "-open")])
def test_the_shipped_models_came_from_the_shipped_recipes(name, ending):
    bundle = earmark.Model.load(name).bundle
    for config, recipe in [
        (bundle.config, load_recipe(f"describer{ending}")),
        (bundle.locator.config, LocatorRecipe.load(f"locator{ending}")),
    ]:
        assert config | recipe.of_training() == config
