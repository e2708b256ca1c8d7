"""One run of the locator's training, to a copy of a model with the new locator inside."""

import json
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import torch

from earmark.errors import InputError
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.intervals import wilson
from earmark.evaluation.splits import by_subject
from earmark.files import replace_file
from earmark.networks.locator import LocatorGraph, LocatorNetwork
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import LocatorPart
from earmark.recognition.locating import GLANCE, Locator
from earmark.recognition.model import Model
from earmark.rendering import examples
from earmark.training.data import Split, split_for_training
from earmark.training.export.card import locator_card
from earmark.training.export.graphs import export_quantised, stored_weights
from earmark.training.locating.boxes import read_boxes, share_found, split_boxes
from earmark.training.locating.real import real_scenes
from earmark.training.locating.scenes import Scenes, views_of
from earmark.training.locating.task import Locating
from earmark.training.loop import distributed
from earmark.training.loop.fitting import fit
from earmark.training.loop.run_folder import RunFolder
from earmark.training.loop.trainer import Trainer
from earmark.training.recipes.locating import LocatorRecipe
from earmark.training.rendered import TRAINING, rendered

_MOST_CROPS = 6000


def train_locator(
    photos: Path | None,
    crops: Path | None,
    out: Path,
    recipe: LocatorRecipe,
    model: Model,
    *,
    device: str | None = None,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Train in `out`, resuming what is there, on rendered people and on any real photos.

    With real photos it goes on from the locator of `model`, which also labels the crops.
    """
    start = model.bundle.locator if photos or crops else None
    if (photos or crops) and not start:
        raise InputError("this model has no locator to go on from; leave out --model")
    boxes, dataset = read_boxes(photos) if photos else {}, read_dataset(crops) if crops else None
    split = split_boxes(boxes, recipe.seed) if boxes else Split([], [], [])
    chosen = split_for_training(dataset, recipe).training if dataset else []
    chosen = chosen[:: len(chosen) // _MOST_CROPS + 1]
    config = recipe.of_training()
    if start:
        contents = [[fingerprint(photo.path), boxes.get(photo)] for photo in (*boxes, *chosen)]
        config["dataset_sha256"] = sha256(json.dumps(contents).encode()).hexdigest()
        config["start_sha256"] = sha256(start.weights).hexdigest()

    with distributed.join(device) as processor, RunFolder.claim(out, config) as folder:
        progress = SILENT if distributed.rank() else progress
        torch.manual_seed(recipe.seed)
        download = not (start or folder.checkpoint.exists())
        network = LocatorNetwork(pretrained=recipe.pretrained, download=download)
        real = None
        if start:
            network.load_state_dict(stored_weights(start.weights, "network."))
            marked = {photo: boxes[photo] for photo in split.training}
            real = real_scenes(marked, chosen, Locator(start), recipe.seed, progress)
            real = real and real.to(processor)
        drawn = _rendered_scenes(recipe.rendered_people, cache or out / "rendered", progress)
        task = Locating(network, drawn.to(processor), real, recipe)
        fit(Trainer(task, recipe, processor), network, None, "", folder, progress)
        if distributed.rank():
            return folder.bundle

        images = views_of(task.drawn(min(recipe.batch_size, 128))).images
        part = locator_part(
            network, (images * 255).byte().permute(0, 2, 3, 1).cpu(), recipe, config
        )
        sources = [f"{recipe.rendered_people:,} rendered people"]
        sources += [f"{len(split.training):,} boxed photos of {_named(photos)}"] if photos else []
        sources += [f"crops of {dataset.name} ({dataset.credit.rstrip('.')})"] if dataset else []
        card = locator_card(sources, start, recipe)
        for name, part_of_split in (("validate", split.validation), ("test", split.test)):
            if part_of_split:
                found = share_found(Locator(part), part_of_split, boxes)
                low, high = wilson(found, len(part_of_split))
                result = (
                    f"On {len(part_of_split)} photos of {len(by_subject(part_of_split))} people "
                    f"left out to {name} it, its best box overlaps an ear at IoU 0.5 in "
                    f"{found:.1%} (95% interval {low:.1%} to {high:.1%})."
                )
                card += f"\n{result}\n"
                progress.note(result)
        bundle = replace(model.bundle, locator=replace(part, card=card), detector=None)
        replace_file(folder.bundle, bundle.pack())
    return folder.bundle


def locator_part(
    network: LocatorNetwork, pixels: torch.Tensor, recipe: LocatorRecipe, config: dict[str, object]
) -> LocatorPart:
    exported = export_quantised(LocatorGraph(network.cpu()), pixels.contiguous(), free=(0, 1, 2))
    return LocatorPart(*exported, recipe.threshold, recipe.crop_threshold, "", config, GLANCE)


def _rendered_scenes(people: int, cache: Path, progress: Progress) -> Scenes:
    ears = rendered(examples.scenes, TRAINING, people, cache, progress)
    faces = rendered(examples.faces, TRAINING, people // 5 + 1, cache, progress)
    flat = {name: torch.cat([ears[name], faces[name]]).flatten(0, 1) for name in ears}
    return Scenes(**flat, exact=torch.ones(len(flat["pixels"]), dtype=torch.bool))


def _named(photos: Path) -> str:
    name = photos.resolve().name
    return f"{name} (Emeršič et al., IET Biometrics 7(3), 2018)" if name == "AWE-W" else name
