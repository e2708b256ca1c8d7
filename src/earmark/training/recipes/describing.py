"""The settings of a describer's run. The defaults suit fine-tuning."""

from dataclasses import dataclass
from typing import ClassVar

from earmark.networks.describer import SIZE
from earmark.training.recipes.schedule import at_export, one_of, within
from earmark.training.recipes.splitting import Splitting


@dataclass(frozen=True)
class DescriberRecipe(Splitting):
    """An example is a pair of views of one ear, so a batch has twice `batch_size` pictures."""

    task: str = one_of("describer")
    batch_size: int = within(16, 2, 65_536)
    learning_rate: float = within(1e-4, 0, 10)
    examples: int = within(0, 0, 10**9)  # in an epoch; 0: one for each real photo
    rendered_people: int = within(200, 2, 10**6)
    validation_people: int = at_export(100, 2, 10**4)  # rendered ones, who calibrate
    real_share: float = within(0.5, 0, 0.9)  # of each batch, if there are real photos
    made_up_people: int = within(7, 1, 1000)  # for each real one
    look_alikes: int = within(4, 1, 64)  # rendered people come in groups of so many
    other_side: float = within(0.02, 0, 0.5)  # about this share of pairs are of both ears
    cut_outs: float = within(0.08, 0, 1)  # of rendered views, which show the ear on a flat ground
    marred: float = within(0.2, 0, 1)  # of rendered views, which get a rare flaw; half as many real
    point_scale: float = within(28.0, 1, 256)  # of the cosines of single points
    vector_weight: float = within(0.7, 0, 100)  # of the global vector's loss
    scale: float = within(30.0, 1, 256)
    margin: float = within(0.2, 0, 1)
    vector_share: float = at_export(0.5, 0, 1)  # of a score; the grids' likeness is the rest
    allowance: float = at_export(1.0, 0, 10)  # see `Calibration`
    narrowing: float = at_export(0.15, 0, 1)

    width: ClassVar[int] = SIZE[0]
    height: ClassVar[int] = SIZE[1]
