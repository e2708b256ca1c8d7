import json
import math
import os
import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from launcher import Command
from support import ROOT, free_port, records, run

import earmark
from earmark.evaluation.datasets import read_dataset
from earmark.networks.templates import TemplateNetwork
from earmark.progress import SILENT
from earmark.recognition.crops import crop_ear
from earmark.training.augmentation import poses, sample, spoil
from earmark.training.data import load_crops, split_for_training
from earmark.training.discriminant import discriminant
from earmark.training.embedding.classification import Classification
from earmark.training.embedding.training import backbone_weights
from earmark.training.embedding.validation import templates_of
from earmark.training.embedding.whitening import whiten
from earmark.training.explaining.reloading import reload_classifier
from earmark.training.export.graphs import export
from earmark.training.heads import MarginHead
from earmark.training.loop.run_folder import RunFolder
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.schedule import parse_settings
from earmark.training.run import train

TINY = {"backbone": "test_resnet", "pretrained": False, "height": 48, "width": 32, "dimensions": 16,
        "batch_size": 6, "epochs": 40, "test_share": 0.25, "learning_rate": 0.005}  # fmt: skip
OPTIONS = [f"--set={name}={json.dumps(value)}" for name, value in TINY.items()]


def checkpoint(folder):
    return safetensors.torch.load((folder / "checkpoint.safetensors").read_bytes())


@pytest.fixture(scope="module")
def finished(people, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    process = run("train", people, "--out", out, "--device", "cpu", *OPTIONS)
    assert process.returncode == 0, process.stderr
    (out / "log").write_text(process.stderr)
    return out


def test_a_run_learns_and_saves_its_config(finished):
    lines = (finished / "log").read_text().splitlines()
    losses = [float(line.split("loss ")[1].split(",")[0]) for line in lines if "loss " in line]
    assert len(losses) == 40 and np.mean(losses[-10:]) < np.mean(losses[10:20])
    config = json.loads((finished / "config.json").read_text())
    assert config.items() >= (TINY | {"seed": 0, "head": "margin"}).items()


def test_the_bundle_matches_pytorch_at_any_batch_size(finished, people):
    photos = sorted(people.glob("*/*.png"))[:11]
    training = load_crops(read_dataset(people).photos, (60, 40), SILENT)
    crops = torch.from_numpy(np.stack([crop_ear(photo, 48, 32).pixels for photo in photos]))
    bundle = earmark.Model.load(finished / "model.earmark").bundle
    embedder = reload_classifier(bundle).embedder
    for network in (embedder, whiten(Classification(embedder, training, Recipe(**TINY)), SILENT)):
        graph, weights = export(TemplateNetwork(network), crops, 1e-4)
        model = earmark.Model(replace(bundle, embedder=graph, weights=weights).pack())
        exported = model.embed(photos, cropped=True)
        np.testing.assert_allclose(
            exported, templates_of(TemplateNetwork(network), crops), atol=1e-4
        )


def test_whitening_damps_what_varies_within_a_person():
    torch.manual_seed(0)
    labels = torch.arange(50).repeat_interleave(20)
    features = torch.randn(1000, 40) * 0.1
    features[:, 0] += torch.randn(50)[labels]  # who it is
    features[:, 1] += 2 * torch.randn(1000)  # the light, which varies more
    assert discriminant(features - features.mean(0), labels, 1).abs().argmax() == 0


def test_a_run_goes_on_from_a_bundles_weights(finished, people, tmp_path):
    start = earmark.Model.load(finished / "model.earmark")
    recipe = Recipe(**TINY | {"epochs": 1, "learning_rate": 0.0, "seed": 1})
    after = earmark.Model.load(train(people, tmp_path / "a", recipe, start=start)).bundle
    own, earlier = backbone_weights(after), backbone_weights(start.bundle)
    torch.testing.assert_close(own["conv1.0.weight"], earlier["conv1.0.weight"])
    with pytest.raises(earmark.InputError, match="not test_efficientnet"):
        train(people, tmp_path / "b", replace(recipe, backbone="test_efficientnet"), start=start)


def test_a_bundle_names_no_person_and_no_path(finished):
    content = (finished / "model.earmark").read_bytes()
    for private in ("chidi", "site-packages", str(ROOT), str(finished.parent)):
        assert private.encode() not in content


def test_a_killed_run_resumes_to_the_same_weights(finished, people, tmp_path):
    arguments = ["train", people, "--out", tmp_path, "--device", "cpu", *OPTIONS]
    with Command(arguments, [os.devnull] * 3) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.005)
        process.kill()
    assert 0 < checkpoint(tmp_path)["step"] < checkpoint(finished)["step"]
    assert "Resuming at step" in run(*arguments).stderr
    torch.testing.assert_close(checkpoint(tmp_path), checkpoint(finished), rtol=0, atol=0)


def test_two_processes_train_one_network(finished, people, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "earmark"]
    arguments = ["train", people, "--out", tmp_path, "--device", "cpu", *OPTIONS]
    done = subprocess.run([*launcher, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", done.stderr)]
    assert len(losses) == 40 and np.mean(losses[-10:]) < np.mean(losses[10:20])
    assert checkpoint(tmp_path)["step"] == checkpoint(finished)["step"]
    assert earmark.Model.load(tmp_path / "model.earmark").dimensions == 16


def test_other_settings_cannot_overwrite_a_run(finished, people):
    with pytest.raises(earmark.InputError, match=r"other settings \(seed"):
        train(people, finished, Recipe(**TINY, seed=1))


def test_a_run_from_before_a_switch_resumes_with_it_off(tmp_path):
    with RunFolder.claim(tmp_path, {"seed": 0}) as folder:
        folder.checkpoint.touch()
    with (
        pytest.raises(earmark.InputError, match="local_contrast"),
        RunFolder.claim(tmp_path, {"seed": 0, "local_contrast": True}),
    ):
        pass
    with RunFolder.claim(tmp_path, {"seed": 0, "local_contrast": False}) as folder:
        assert folder.checkpoint.exists()


def test_a_trained_model_serves_a_gallery_and_is_tested_on_other_people(finished, people):
    bundle = finished / "model.earmark"
    assert run("init", "--model", bundle).returncode == 0
    with earmark.Gallery.open() as gallery:
        gallery.enroll("ada", people / "ada/0.png")
        assert gallery.model.content == bundle.read_bytes()
        assert gallery.identify(people / "ada/1.png").candidates[0].subject == "ada"
    assert records(run("evaluate", people, "--model", bundle, "--json"))[0]["people"] == 2


def test_a_transformer_with_a_softmax_head_on_a_closed_set(people, tmp_path):
    changes = {"backbone": "test_vit", "head": "softmax", "protocol": "closed-set", "epochs": 2}
    recipe = Recipe(**TINY | changes)
    bundle = train(people, tmp_path, recipe)
    [found] = records(run("evaluate", people, "--model", bundle, "--protocol=closed-set", "--json"))
    split = split_for_training(read_dataset(people), recipe)
    assert (found["enrolled"], found["probes"]) == (len(split.training), 2) == (20, 2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_on_cuda(people, tmp_path):
    bundle = train(people, tmp_path, Recipe(**TINY | {"epochs": 2}), device="cuda")
    assert earmark.Model.load(bundle).embed(people / "ada/0.png").shape == (1, 16)


def test_the_margin_head_is_cosface():
    torch.manual_seed(0)
    head, embeddings = MarginHead(4, 3, scale=24, margin=0.2), torch.randn(2, 4)
    for progress, margin in [(0, 0), (1 / 6, 0.1), (0.9, 0.2)]:
        logits = head(embeddings, torch.tensor([2, 0]), progress)
        for row, label in enumerate([2, 0]):
            for person, centre in enumerate(head.centres.tolist()):
                own = embeddings[row].tolist()
                cosine = np.dot(own, centre) / math.hypot(*own) / math.hypot(*centre)
                expected = 24 * (cosine - margin * (person == label))
                assert logits[row, person].item() == pytest.approx(expected, abs=1e-4)


def test_augmentation_varies_each_image_and_stays_in_range():
    torch.manual_seed(0)
    images = torch.rand(1, 3, 60, 40).expand(16, -1, -1, -1)
    images = spoil(sample(images, poses(images, (48, 32))))
    assert images.shape == (16, 3, 48, 32) and images.min() >= 0 and images.max() <= 1
    assert len(images.flatten(1).unique(dim=0)) == 16


@pytest.mark.parametrize(
    "setting",
    [
        "epoch=3",
        "epochs=0",
        "epochs=many",
        "head=triplet",
        "learning_rate=nan",
        "epochs",
        "split=8:2",
        "frozen=(",
        "eca_kernel=2",
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(earmark.InputError, match=setting.partition("=")[0]):
        Recipe.load(**parse_settings([setting]))


def test_an_unknown_backbone_or_device_is_bad_input(people, tmp_path):
    with pytest.raises(earmark.InputError, match="no_such_net"):
        train(people, tmp_path, Recipe(backbone="no_such_net"))
    with pytest.raises(earmark.InputError, match="cuda:99"):
        train(people, tmp_path, Recipe(**TINY), device="cuda:99")
