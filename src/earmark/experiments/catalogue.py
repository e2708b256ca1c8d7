"""The papers' tables and sweeps: what each row changes, and what the paper claims for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Claim = tuple[float, ...]  # in percent: Rank-1 and then, if given, Rank-5 and the CMC's area
_Written = tuple[str, dict[str, Any] | None, Claim, Claim]  # a row, for its paper's two data sets


class Row(NamedTuple):
    label: str
    settings: dict[str, Any] | None  # None for earlier work, which is only quoted
    claims: dict[str, Claim]  # by data set
    copies: str = ""  # augmented copies are stored "before" or "after" the split


@dataclass(frozen=True)
class Experiment:
    title: str
    recipe: str
    rows: list[Row]
    repeats: int = 1
    other_recipes: dict[str, str] = field(default_factory=dict)  # by data set
    from_model: bool = False  # starts from a bundle, and is scored by templates
    counted: bool = False  # its table has each network's multiply-adds
    rates: int = 1  # how many learning rates are tried on validation photos
    pretrains: bool = False  # its rows go on from one run of the unchanged recipe, on other ears


def _cfdcnet(title: str, *rows: _Written, counted: bool = False, rates: int = 1) -> Experiment:
    table = [Row(label, own, {"AMI": ami, "AWE": awe}) for label, own, ami, awe in rows]
    recipes = {"AWE": "cfdcnet-awe"}
    return Experiment(
        f"CFDCNet{title}", "cfdcnet-ami", table, 10, recipes, counted=counted, rates=rates
    )


def _earnet(title: str, *rows: _Written, rates: int = 1) -> Experiment:
    table = [Row(label, own, {"AWE": awe, "EarVN1.0": earvn}) for label, own, awe, earvn in rows]
    return Experiment(f"EARNet{title}", "earnet", table, rates=rates)


_CFDCNET = (99.70, 100, 99.01), (72.70, 89.90, 97.08)
_MIXED_POOLING = (99.40, 99.90, 98.98), (72.38, 89.70, 97.05)
_MIXED = {"pooling": "max+avg"}  # Table 2's last row has the figures of this row of Table 3
_DENSENET = {"dynamic": False, "eca": False, "pooling": "avg"}
_CONTROL: _Written = "DenseNet-121", _DENSENET, (97.00, 99.11, 98.94), (62.00, 72.38, 95.29)
# The recipe's SGD wipes out the weights before the new classifier has settled.
_IMAGENET = {"pretrained": True, "optimiser": "adamw", "learning_rate": 5e-4, "warm_up": 0.1}
_IMAGENET |= {"augmentation": "poses"}  # mirrored, as people's two ears share a label
_PLAIN = "EARNet", {"simam": False, "regulariser": "dropout"}, (82.57, 93.61), (95.01, 98.71)
_ACCDROP = "AD-EARNet", {"simam": False}, (83.30, 93.69), (95.74, 98.86)
_SIMAM = "AM-EARNet", {"regulariser": "dropout"}, (83.26, 93.69), (95.69, 98.83)
_PROPOSED: Any = "Proposed", {}, (83.87, 93.74), (96.52, 99.12)
_UNCHANGED = {"augmentation": "none"}
_EARNET_CLAIMS = {"AWE": _PROPOSED[2], "EarVN1.0": _PROPOSED[3]}
_CFDCNET_CLAIMS: dict[str, Claim] = {"AMI": _CFDCNET[0], "AWE": _CFDCNET[1]}
BEST_CLAIMS = _CFDCNET_CLAIMS | _EARNET_CLAIMS
_CHANGES = {"dynamic": True, "eca": True, "pooling": "max"}  # that make a DenseNet a CFDCNet
_TUNING = {"rendered_people": 0, "batch_size": 32, "frozen": ""}
_CFDCNET_TUNING = _TUNING | {"split": "8:1:1", "epochs": 16, "learning_rate": 6e-4}
_EARNET_TUNING = _TUNING | {"epochs": 40, "learning_rate": 3e-4}


def _sweep(base: Any, name: str, values: Iterable[float], best: float) -> Experiment:
    """The paper plots its sweeps, so only the best value has figures to quote."""
    rows: list[Any] = [
        (f"{name} = {value:g}", base[1] | {name: value}, *(base[2:] if value == best else ((), ())))
        for value in values
    ]
    return _earnet(f"'s sweep of {name}, in {base[0]}", _PLAIN, *rows)


def _splits(split: str, densenet: tuple[Claim, Claim], cfdcnet: tuple[Claim, Claim]) -> list[Any]:
    return [
        (f"{split}, DenseNet-121", _DENSENET | {"split": split}, *densenet),
        (f"{split}, CFDCNet", {"split": split}, *cfdcnet),
    ]


# fmt: off
EXPERIMENTS = {
    "cfdcnet-augmentation": _cfdcnet(
        "'s Table 1: with and without augmentation",
        _CONTROL,
        ("No augmentation", _UNCHANGED, (91.25, 96.47), (55.10, 72.21)),
        ("CFDCNet", {}, *_CFDCNET),
    ),
    "cfdcnet-ablation": _cfdcnet(
        "'s Table 2: dynamic convolution and ECA",
        _CONTROL,
        ("Neither", _DENSENET | _MIXED, (97.00, 99.11, 98.94), (62.00, 76.38, 95.29)),
        ("Dynamic", _MIXED | {"eca": False}, (98.00, 99.62, 98.95), (70.00, 86.98, 96.95)),
        ("ECA", _MIXED | {"dynamic": False}, (98.50, 99.83, 98.96), (71.45, 88.51, 96.99)),
        ("Both", _MIXED, *_MIXED_POOLING),
        counted=True,
    ),
    "cfdcnet-pooling": _cfdcnet(
        "'s Table 3: pooling",
        _CONTROL,
        ("Average", {"pooling": "avg"}, (99.20, 99.88, 98.97), (72.00, 89.03, 97.02)),
        ("Max and average", _MIXED, *_MIXED_POOLING),
        ("Max", {}, *_CFDCNET),
    ),
    "cfdcnet-splits": _cfdcnet(
        "'s Table 4: the shares for training, validation and test",
        *_splits("2:4:4", ((60.00, 82.43, 96.51), (20.65, 49.95, 84.89)),
                          ((97.00, 99.41, 98.95), (62.12, 76.41, 95.32))),
        *_splits("4:3:3", ((81.25, 90.02, 98.01), (43.97, 63.21, 93.11)),
                          ((99.58, 99.94, 98.99), (70.02, 87.01, 96.95))),
        *_splits("6:2:2", ((96.40, 98.39, 98.87), (58.95, 70.42, 94.67)),
                          ((99.62, 99.98, 99.00), (72.61, 89.73, 97.07))),
        *_splits("8:1:1", _CONTROL[2:], _CFDCNET),
    ),
    "cfdcnet-comparison": _cfdcnet(
        "'s Tables 5 and 6: beside the best earlier work that they quote",
        ("Alshazly et al. [45]", None, (99.64, 100, 98.99), (67.25, 84.00, 96.03)),
        ("Sharkas [56]", None, (99.45,), ()),
        ("Dodge et al. [59]", None, (), (68.50, 83.00)),
        ("Omara et al. [63]", None, (), (72.22,)),
        _CONTROL,
        ("CFDCNet", {}, *_CFDCNET),
        rates=3,
    ),
    "cfdcnet-imagenet": _cfdcnet(
        " from ImageNet weights, which its paper does not use",
        ("DenseNet-121", _DENSENET | _IMAGENET, *_CONTROL[2:]),
        ("Max pooling at once", _IMAGENET | {"pooling_ramp": 0.0}, *_CFDCNET),
        ("Max pooling gradually", _IMAGENET, *_CFDCNET),
        rates=3,
    ),
    "cfdcnet-best": Experiment(
        "CFDCNet at its best: pretrained on ImageNet, other ears and rendered people",
        "densenet-ears",
        [
            Row("DenseNet-121", _CFDCNET_TUNING, {"AMI": _CONTROL[2], "AWE": _CONTROL[3]}),
            Row("CFDCNet", _CFDCNET_TUNING | _CHANGES, _CFDCNET_CLAIMS),
        ],
        repeats=10,
        rates=3,
        pretrains=True,
    ),
    "earnet-block-size": _sweep(_ACCDROP, "block_size", (3, 5, 7, 9, 11), 7),
    "earnet-keep-prob": _sweep(_ACCDROP, "keep_prob", (0.75, 0.8, 0.85, 0.9, 0.95), 0.9),
    "earnet-z": _sweep(_ACCDROP, "z", (35.0, 40.0, 45.0, 50.0), 40),
    "earnet-lambda": _sweep(_SIMAM, "e_lambda", (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1), 1e-4),
    "earnet-regularisers": _earnet(
        "'s Table 1: Dropout, DropBlock and AccDrop",
        _PLAIN,
        ("DB-EARNet", {"simam": False, "regulariser": "dropblock"}, (82.87, 93.63), (95.40, 98.78)),
        _ACCDROP,
    ),
    "earnet-ablation": _earnet(
        "'s Table 2: SimAM and AccDrop", _PLAIN, _SIMAM, _ACCDROP, _PROPOSED
    ),
    "earnet-comparison": _earnet(
        "'s Table 4: beside the best earlier work that it quotes",
        ("Aiadi et al. [62]", None, (82.50,), ()),
        ("Alshazly et al. [65]", None, (), (93.45, 98.42)),
        ("Xue bin et al. [63]", None, (83.52, 93.71), (96.10, 99.28)),
        _PROPOSED,
        rates=3,
    ),
    "earnet-best": Experiment(
        "EARNet at its best: pretrained on other ears and rendered people",
        "earnet-ears",
        [Row("EARNet", _EARNET_TUNING, _EARNET_CLAIMS)],
        rates=3,
        pretrains=True,
    ),
    "earnet-leak": Experiment(
        "EARNet with a deliberate LEAK, to see if augmenting before splitting explains its claim",
        "earnet",
        [
            Row("Split, then augment", _UNCHANGED, _EARNET_CLAIMS, "after"),
            Row("LEAK: augment, then split", _UNCHANGED, _EARNET_CLAIMS, "before"),
        ],
    ),
    "fine-tuning": Experiment(
        "The bundled model, fine-tuned on a closed set, beside CFDCNet's claims",
        "fine-tune",
        [Row("Fine-tuned", {}, _CFDCNET_CLAIMS)],
        repeats=10,
        from_model=True,
    ),
}
# fmt: on
