"""The aligner, made-up people, and starting from a bundle."""

import numpy as np
import pytest
import torch
from support import shared

import earmark
from earmark.networks.aligner import grid_of
from earmark.networks.templates import to_images
from earmark.recognition.crops import crop_ear
from earmark.training.made_up import MadeUpPeople
from earmark.training.recipe import Recipe
from earmark.training.reloading import reload
from earmark.training.run import train
from earmark.training.validation import templates_of


def test_a_bundle_gives_back_its_network(model, people):
    size = model.bundle.height, model.bundle.width
    crops = np.stack([crop_ear(photo, *size).pixels for photo in people.glob("*/0.png")])
    rebuilt = templates_of(reload(None).templates, torch.from_numpy(crops))
    np.testing.assert_allclose(rebuilt, model.embed_crops(crops), atol=1e-3)


def test_the_bundled_model_turns_every_ear_the_same_way(model):
    """AMI's right ears stand upright, where their lean says nothing about their side."""
    network, photos = reload(None).templates, sorted(shared("AMI").glob("*_front_ear.jpg"))[:40]
    crops = np.stack([crop_ear(photo, 160, 120, model.detector).pixels for photo in photos])
    with torch.no_grad():
        sides = network.side(network.look(to_images(torch.from_numpy(crops)))[1])
    assert (sides < 0).float().mean() > 0.9
    mirrored = model.embed_crops(crops[:, :, ::-1].copy())
    np.testing.assert_allclose(mirrored, model.embed_crops(crops), atol=1e-3)


def test_a_made_up_person_always_has_the_same_shape():
    torch.manual_seed(0)
    grid, real = (
        grid_of((12, 8), torch.device("cpu")).expand(200, -1, -1, -1),
        torch.arange(200) % 2,
    )
    points, labels = MadeUpPeople(people=2, each=3)(grid, real)
    assert torch.equal(labels % 2, real) and labels.unique().tolist() == list(range(8))
    assert len(points.flatten(1).unique(dim=0)) == 7  # both real people are left as they are
    torch.testing.assert_close(points[labels < 2], grid[labels < 2])


def test_a_run_with_an_aligner_ignores_mirroring_and_can_be_continued(people, tmp_path):
    settings = {"backbone": "test_resnet", "pretrained": False, "height": 48, "width": 32}
    recipe = Recipe(**settings, dimensions=16, epochs=2, aligner_steps=5, made_up_people=2)
    first = earmark.Model.load(train(people, tmp_path / "first", recipe))
    crop = crop_ear(people / "ada/0.png", 60, 48).pixels
    own, mirrored = first.embed_crops(np.stack([crop, crop[:, ::-1]]))
    assert own @ mirrored > 0.9999

    still = Recipe(**vars(recipe) | {"seed": 1, "frozen": "conv1|bn1"})
    second = earmark.Model.load(train(people, tmp_path / "second", still, start=first))
    assert not (tmp_path / "second/aligner").exists()
    assert set(second.bundle.trained_on) > set(first.bundle.trained_on)
    with pytest.raises(earmark.InputError, match="no weights for the layer"):
        train(people, tmp_path / "third", Recipe(pretrained=False), start=first)
