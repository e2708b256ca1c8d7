"""The describer's losses: tell people apart by the whole ear, and by each point of it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.networks.describer import DIMENSIONS, DescriberNetwork, Features
from earmark.training.augmentation import grid_of, sample
from earmark.training.describing.made_up import MadeUpPeople
from earmark.training.describing.pairs import (
    Oddities,
    RealEars,
    RenderedEars,
    RenderedViews,
    real_pairs,
    real_views,
    rendered_pairs,
    rendered_views,
)
from earmark.training.heads import MarginHead
from earmark.training.loop.trainer import Task, mixed_precision
from earmark.training.recipes.describing import DescriberRecipe

_GRID_SCALE, _GRID_MARGIN = 24, 0.12
_AT_ONCE = 32
_APART = 0.13  # points of a view that are further apart than this must not look alike


class Describing(Task):
    """The ears must be on the device that trains."""

    def __init__(
        self,
        describer: DescriberNetwork,
        rendered: RenderedEars,
        real: RealEars | None,
        recipe: DescriberRecipe,
    ) -> None:
        super().__init__()
        self.describer, self.rendered, self.real, self.recipe = describer, rendered, real, recipe
        self.examples = recipe.examples or len(real.labels if real else rendered.pixels)
        people = int(real.labels.max()) + 1 if real else 0
        self.odd = Oddities(recipe.other_side, recipe.cut_outs, recipe.marred)
        self.made_up = MadeUpPeople(people, recipe.made_up_people)
        classes = len(rendered.pixels) + len(self.made_up.shapes)
        self.head = MarginHead(DIMENSIONS, classes, recipe.scale, recipe.margin)

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        real = round(len(rows) * self.recipe.real_share) if self.real else 0
        chosen = self.rendered_people(max(len(rows) - real, 1))
        drawn = rendered_pairs(self.rendered, chosen, self.odd)
        images, labels, count = drawn.images, drawn.labels, len(drawn.labels)
        if self.real and real:
            photos, people = real_pairs(self.real, real, self.made_up, self.odd)
            images = torch.cat([images, photos])
            labels = torch.cat([labels, people + len(self.rendered.pixels)])
        with mixed_precision(device):
            features = self.describer(images.contiguous(memory_format=torch.channels_last))
        loss = F.cross_entropy(self.head(features.vector, labels, progress), labels)
        own = Features(*(part[:count] for part in features))
        loss = self.recipe.vector_weight * loss + _point_loss(own, drawn, self.recipe.point_scale)
        if len(labels) > count:
            loss = loss + 0.7 * _nearest_cell_loss(Features(*(part[count:] for part in features)))
        return loss

    @torch.no_grad()
    def rendered_people(self, count: int) -> Tensor:
        """In groups who look alike, as real ears differ less than two rendered at random."""
        people, group = len(self.rendered.pixels), self.recipe.look_alikes
        order, pools = torch.randperm(people, device=self.head.centres.device), -(-count // group)
        if group == 1 or people < 2 * pools * group:
            return order[:count]
        order = order[: people // pools * pools].view(pools, -1)
        centres = F.normalize(self.head.centres[order], dim=2)
        nearest = (centres * centres[:, :1]).sum(2).topk(group).indices
        return order.gather(1, nearest).flatten()[:count]

    def typical_views(self) -> Tensor:
        """Some of each kind, as a graph takes them."""
        views = [rendered_pairs(self.rendered, self.rendered_people(24), self.odd).images]
        if self.real:
            views.append(real_pairs(self.real, 24, self.made_up, self.odd)[0])
        return (torch.cat(views)[:, 0] * 255).round().byte().cpu()

    @torch.no_grad()
    def start_centres(self, device: torch.device) -> None:
        """Put each person's centre where a trained describer sees them, or it would unlearn."""
        self.eval()
        count, centres = len(self.rendered.pixels), self.head.centres.zero_()

        def add(labels: Tensor, images: Tensor) -> None:
            with mixed_precision(device):
                centres.index_add_(0, labels, F.normalize(self.describer(images).vector))

        for people in torch.split(torch.arange(count, device=device), _AT_ONCE):
            ears = RenderedEars(*(part[people, 0] for part in self.rendered))
            add(people, rendered_views(ears, people).images)
        if self.real:
            some = torch.randperm(len(self.real.labels))[: 8 * self.made_up.people]
            for rows in torch.split(some, _AT_ONCE):
                add(count + self.real.labels[rows], real_views(self.real.pixels[rows]))
            own = centres[count : count + self.made_up.people]
            centres[count:] = own.repeat(self.made_up.each + 1, 1)
        centres.copy_(F.normalize(F.normalize(centres) + 0.02 * torch.randn_like(centres)))


def _point_loss(features: Features, views: RenderedViews, scale: float) -> Tensor:
    """A point must be nearer its twin than that point of other ears, or other points of its own."""
    maps = torch.cat([features.descriptors, features.clarity], 1)
    sampled = sample(maps, views.points[:, None])[:, :, 0].mT
    units, clarity = F.normalize(sampled[..., :-1], dim=2), sampled[..., -1].sigmoid()
    first, second = units[::2], units[1::2]
    people = torch.einsum("ikc,jkc->ijk", first, second)
    places = views.points[1::2] * views.points.new_tensor([0.63, 1])
    elsewhere = (first @ second.mT).masked_fill(torch.cdist(places, places) < _APART, -9)
    sure = (clarity[::2, None] * clarity[None, 1::2]).sqrt()
    own_sure = sure.diagonal().T[..., None]
    logits = scale * torch.cat([(people * sure).mT, elsewhere * own_sure], 2)
    twins = scale * (people * sure).diagonal().T
    both = views.visible[::2, None] * views.visible[None, 1::2]
    seen = both.diagonal().T
    pointwise = ((logits.logsumexp(2) - twins) * seen).sum() / (seen.sum() + 1)
    grids = (people * both).sum(2) / (both.sum(2) + 5)
    shown = F.binary_cross_entropy_with_logits(features.shown, views.shown)
    return pointwise + 0.5 * _pair_loss(grids) + 2 * shown


def _nearest_cell_loss(features: Features) -> Tensor:
    """Real photos have no correspondences, so each cell is scored by its best match nearby."""
    units = F.normalize(features.descriptors).permute(0, 2, 3, 1)
    places = grid_of(units.shape[1:3], units.device) * units.new_tensor([0.63, 1])
    probes, weights = (
        part[::2, 2:-1:2, 2:-1:2].flatten(1, 2) for part in (units, features.shown[:, 0].detach())
    )
    near = torch.cdist(places[0, 2:-1:2, 2:-1:2].flatten(0, 1), places[0].flatten(0, 1))
    near = near.topk(13, largest=False).indices
    cosines = torch.einsum("iac,jakc->ijak", probes, units[1::2].flatten(1, 2)[:, near])
    weights = weights.sigmoid()[:, None]
    return _pair_loss((cosines.amax(3) * weights).sum(2) / (weights.sum(2) + 1))


def _pair_loss(scores: Tensor) -> Tensor:
    """The diagonal must win its row and its column, by a margin."""
    truth = torch.arange(len(scores), device=scores.device)
    logits = _GRID_SCALE * (scores - _GRID_MARGIN * F.one_hot(truth, len(scores)))
    return (F.cross_entropy(logits, truth) + F.cross_entropy(logits.T, truth)) / 2
