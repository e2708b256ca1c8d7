"""Fitting a describer's projections, which damp what varies between views of one ear."""

import torch
from torch import Tensor

from earmark.networks.describer import (
    DESCRIPTOR,
    DIMENSIONS,
    MODES,
    STORED_DESCRIPTOR,
    DescriberGraph,
    Features,
    cell_weights,
    local_maps,
    summary,
)
from earmark.progress import Progress
from earmark.training.augmentation import sample
from earmark.training.describing.pairs import Oddities, real_pairs, rendered_pairs
from earmark.training.describing.task import Describing
from earmark.training.discriminant import discriminant
from earmark.training.loop.trainer import mixed_precision

_MOST_PAIRS, _PAIRS_AT_ONCE = 1280, 16
_VECTOR_SHRINKAGE, _CELL_SHRINKAGE = 4.0, 1.0
_VECTOR_EVENNESS = 0.15
_FINE_SPREAD = 2.0  # given to the trunk's map, beside descriptors with a spread of 1
_ODD = Oddities(cut_out=0.08, marred=0.25)
_GRIDS_A_MODE = 8  # fewer would make a mode of one person


@torch.no_grad()
def whiten(task: Describing, device: torch.device, progress: Progress) -> DescriberGraph:
    torch.manual_seed(task.recipe.seed)
    graph = DescriberGraph(task.describer).to(device).eval()
    summaries, maps, weights, points = [], [], [], []

    def describe(images: Tensor) -> None:
        with mixed_precision(device):
            features: Features = task.describer(images)
        summaries.append(summary(features))
        maps.append(local_maps(features).half())
        weights.append(cell_weights(features.shown, features.clarity))

    pairs = min(_MOST_PAIRS, 4 * len(task.rendered.pixels))
    for _ in progress.track(range(0, pairs, _PAIRS_AT_ONCE), "Whitening"):
        drawn = rendered_pairs(task.rendered, task.rendered_people(_PAIRS_AT_ONCE), _ODD)
        seen = drawn.visible[::2] * drawn.visible[1::2] > 0.5
        describe(drawn.images)
        points.append((maps[-1], drawn.points, seen))
        if task.real:
            describe(real_pairs(task.real, _PAIRS_AT_ONCE, task.made_up, _ODD)[0])

    graph.cell_centres = torch.stack([own.float().mean(0) for own in maps]).mean(0)
    twins, scales = [], torch.ones_like(graph.cell_centres[:, 0, 0])
    scales[DESCRIPTOR:] = _FINE_SPREAD / (maps[0][:, DESCRIPTOR:].float().std() + 1e-6)
    for own, places, seen in points:
        sampled = sample(own - graph.cell_centres, places[:, None])[:, :, 0].mT * scales
        twins.append(torch.stack([sampled[::2][seen], sampled[1::2][seen]], 1).flatten(0, 1))
    projection = _of_pairs(torch.cat(twins), STORED_DESCRIPTOR, _CELL_SHRINKAGE)
    graph.cell_projection = scales[:, None] * projection
    graph.grid_modes = _modes(torch.cat(list(map(graph.weighted_cells, maps, weights))).flatten(1))
    graph.vector_centre = (rows := torch.cat(summaries)).mean(0)
    graph.vector_projection = _of_pairs(
        rows - graph.vector_centre, DIMENSIONS, _VECTOR_SHRINKAGE, _VECTOR_EVENNESS
    )
    return graph


def _of_pairs(centred: Tensor, dimensions: int, shrinkage: float, evenness: float = 0) -> Tensor:
    """Rows 2i and 2i + 1 show the same thing."""
    labels = torch.arange(len(centred), device=centred.device) // 2
    return discriminant(centred.double(), labels, dimensions, shrinkage, evenness).float()


def _modes(grids: Tensor) -> Tensor:
    """Rows u such that x − Σ (x·u) u has each leading direction damped to the last one's spread."""
    count = min(MODES, len(grids) // _GRIDS_A_MODE + 1)
    _, spreads, directions = torch.pca_lowrank(grids, count, center=False)
    modes = (directions * (1 - spreads[-1] / spreads).sqrt()).T
    return torch.nn.functional.pad(modes, (0, 0, 0, MODES - count))
