"""Two networks that make one template. Their mistakes differ more than a mirror image's do."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.aligner import grid_of, placed, sample
from earmark.networks.templates import to_images
from earmark.networks.whitened import Whitened


class Blended(nn.Module):
    """Maps uint8 crops to unit templates. The embedder sees the ear aligned; its partner, whole."""

    def __init__(self, embedder: Whitened, partner: Whitened, dimensions: int) -> None:
        super().__init__()
        self.embedder, self.partner = embedder, partner.eval()
        self.blend = nn.Linear(dimensions + partner.embedder.dimensions, dimensions)
        with torch.no_grad():
            _, layout = self.look(torch.zeros(1, 3, *partner.embedder.size))
        self.side = nn.Linear(layout.shape[1], 1)  # above 0 if an ear faces the standard way

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The partner's embeddings, and a coarse layout of where it saw what."""
        whole = F.interpolate(images, self.partner.embedder.size, mode="bilinear")
        features, stages = self.partner.features(whole)
        layout = F.interpolate(stages[0], (4, 3), mode="bilinear").flatten(1)
        return self.partner.projected(features), layout

    def align(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The embedder's views, and the partner's embeddings, which come on the way."""
        core = self.embedder.embedder
        assert core.aligner is not None
        likely, other = core.aligner.either_way(images)
        # Always turned against the aligner's guess, so that mirrored photos give one template.
        embeddings, layout = self.look(
            torch.where(likely[:, :1, :1, None] > 0, images.flip(3), images)
        )
        # The aligner often mistakes the side of an upright ear. The partner sees far more of it.
        frames = torch.where(self.side(layout)[:, None] > 0, other, likely)
        return sample(images, placed(grid_of(core.size, images.device), frames)), embeddings

    def both(self, crops: Tensor) -> Tensor:
        aligned, embeddings = self.align(to_images(crops))
        return torch.cat([F.normalize(self.embedder(aligned)), F.normalize(embeddings)], 1)

    def forward(self, crops: Tensor) -> Tensor:
        return F.normalize(self.blend(self.both(crops)))
