"""Recognise enrolled, consenting people by their ears."""

from importlib import import_module
from typing import Any

from earmark.errors import (
    ChainError,
    EarmarkError,
    ExpiredError,
    GalleryError,
    InputError,
    IntegrityError,
    MissingExtraError,
    ModelError,
    NoEarError,
    PhotoError,
    RefusedError,
    UnknownSubjectError,
    UpgradeError,
)
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import (
    Audit,
    Damage,
    Enrolment,
    Erasure,
    Export,
    Fields,
    Health,
    Identification,
    JournalEntry,
    Record,
    Summary,
    Upgrade,
    Verification,
)
from earmark.ledger.receipts import Proven, check_proof
from earmark.recognition.comparison import Comparison, compare
from earmark.recognition.detections import Box, Detection
from earmark.recognition.model import Model
from earmark.recognition.people import Candidate
from earmark.video.results import Visit

__version__ = "0.7.0"

__all__ = [
    "Audit",
    "Box",
    "Candidate",
    "ChainError",
    "Comparison",
    "Damage",
    "Detection",
    "EarmarkError",
    "Enrolment",
    "Erasure",
    "ExpiredError",
    "Export",
    "Fields",
    "Gallery",
    "GalleryError",
    "Health",
    "Identification",
    "InputError",
    "IntegrityError",
    "JournalEntry",
    "MissingExtraError",
    "Model",
    "ModelError",
    "NoEarError",
    "PhotoError",
    "Proven",
    "Record",
    "RefusedError",
    "Summary",
    "UnknownSubjectError",
    "Upgrade",
    "UpgradeError",
    "Verification",
    "Visit",
    "check_proof",
    "compare",
]

# Imported when first used, as they are slow to import or need the `train` extra.
_LATE = {
    "render": "rendering.folder",
    "evaluate": "evaluation",
    "embed": "evaluation",
    "import_model": "training.export.importing",
    "Preprocessing": "training.export.importing",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'earmark' has no attribute {name!r}")
    return getattr(import_module(f"earmark.{_LATE[name]}"), name)
