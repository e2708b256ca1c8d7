"""What `explain` draws: a row for each photo, with the ear and then each model's heat map."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from numpy.typing import NDArray

from earmark.anatomy import Floats
from earmark.errors import InputError
from earmark.networks.templates import to_images
from earmark.recognition.bundle import GridPart
from earmark.recognition.grids import ProbeGrid, cell_weights
from earmark.recognition.model import Model
from earmark.training.explaining.gradcam import classifier_heat
from earmark.training.explaining.reloading import reload_classifier
from earmark.training.loop.run_folder import RunFolder

_AGREEING, _MOST_LINKS = 0.5, 16  # the cosine from which two cells are joined by a line


@dataclass(frozen=True)
class Explanation:
    caption: str
    views: NDArray[np.uint8]  # as the network sees them
    heat: Floats  # (photos, rows, columns), from 0 to 1
    links: Floats  # (links, 2 photos, 2): corresponding places, in shares of a view


def explain(path: Path | None, photos: Sequence[str], *, pair: bool, cropped: bool) -> Explanation:
    """`path` is a run's folder or a bundle; by default, the bundled model."""
    run = path if path and path.is_dir() else None
    model = Model.load(RunFolder(run).bundle if run else path)
    bundle, caption = model.bundle, path.resolve().stem if path else "bundled"
    crops = [model.describer.crop(photo, cropped=cropped) for photo in photos]
    views = np.stack([crop.pixels for crop in crops])
    if pair:
        first, second = (ear.template for ear in model.ears(photos, cropped=cropped))
        caption += f"\nscore {model.matcher.compare([first], [second]).item():.2f}"
        if bundle.grid:
            return Explanation(caption, views, *_matches(first.grid, second.grid, bundle.grid))
    if bundle.grid:  # the weight that each cell has in matching
        shape = bundle.grid.rows, bundle.grid.columns
        heat = np.array([cell_weights(model.describer.describe(own)[1], shape) for own in crops])
    else:
        images = to_images(torch.from_numpy(views))
        heat = classifier_heat(reload_classifier(bundle, run), images, pair=pair).numpy()
    scaled = heat / heat.max((1, 2), keepdims=True).clip(1e-12)
    return Explanation(caption, views, scaled, np.empty((0, 2, 2)))


def draw_explanations(
    photos: Sequence[str], models: Sequence[Path | None], file: Path, *, pair: bool, cropped: bool
) -> None:
    if pair and len(photos) != 2:
        raise InputError("--pair takes two photos")
    found = [explain(model, photos, pair=pair, cropped=cropped) for model in models]
    figure = Figure(figsize=(1.8 * len(found) + 1.8, 2.5 * len(photos) + 0.5), layout="constrained")
    panels = figure.subplots(len(photos), len(found) + 1, squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        own, whole = found[max(column - 1, 0)], {"extent": (0, 1, 1, 0), "aspect": "auto"}
        axes.imshow(own.views[row], "gray", **whole)
        if column:
            axes.imshow(own.heat[row], "turbo", alpha=0.45, vmin=0, vmax=1, **whole)
        title = own.caption * (not row) if column else Path(photos[row]).name
        axes.set_title(title, fontsize=9, parse_math=False)
        axes.set_axis_off()
    for column, own in enumerate(found, 1):
        for first, second in own.links:
            ends = (axes.transData for axes in panels[:, column])
            figure.add_artist(ConnectionPatch(first, second, *ends, color="white", linewidth=0.5))
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        figure.savefig(file, dpi=150)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from error


def _matches(first: bytes, second: bytes, part: GridPart) -> tuple[Floats, Floats]:
    """How well each cell agrees with the other grid, and where some of the best lie in both."""
    shape = part.rows, part.columns
    heat = np.zeros((2, *shape))
    for photo, (own, other) in reversed([*enumerate([(first, second), (second, first)])]):
        probe = ProbeGrid(own, shape, whole=True)
        places, [warped], [cosines], [weights] = probe.correspondences([other])
        column, row = places.astype(int).T
        heat[photo, row, column] = cosines.clip(0) * weights / weights.max(initial=1e-6)
    agreeing = np.flatnonzero((cosines > _AGREEING) & (weights > weights.mean()))
    chosen = agreeing[:: len(agreeing) // _MOST_LINKS + 1]
    return heat, (np.stack([places[chosen], warped[chosen]], 1) + 0.5) / shape[::-1]
