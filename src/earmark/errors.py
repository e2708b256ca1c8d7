"""Everything Earmark raises on purpose. A non-match is a result, never an error."""

from collections.abc import Sequence
from typing import Literal


class EarmarkError(Exception):
    """The root of all Earmark errors."""


class InputError(EarmarkError, ValueError):
    """An argument, list or folder cannot be used. Nothing was changed."""


class PhotoError(InputError):
    """One photo cannot be used."""

    def __init__(self, photo: str, cause: str) -> None:
        super().__init__(photo, cause)
        self.photo = photo
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.photo}: {self.cause}"


class NoEarError(PhotoError):
    """The photo can be read, but shows no ear that can be used. `reason` is the likely cause."""

    def __init__(
        self, photo: str, cause: str, reason: Literal["absent", "dark", "covered"] = "absent"
    ) -> None:
        super().__init__(photo, cause)
        self.args += (reason,)
        self.reason = reason


class RefusedError(PhotoError):
    """The ear would make a poor or wrong enrolment. `reason` is what to `allow`, to insist."""

    def __init__(self, photo: str, cause: str, reason: str) -> None:
        super().__init__(photo, cause)
        self.args += (reason,)
        self.reason = reason


class UnknownSubjectError(InputError):
    """Nobody is enrolled under that name. `similar` has the subjects that are spelt nearly so."""

    def __init__(self, plain: str, similar: Sequence[str] = ()) -> None:
        super().__init__(plain, similar)
        self.plain = plain  # names nobody else
        self.similar = list(similar)

    def __str__(self) -> str:
        hint = f"; did you mean {' or '.join(self.similar)}?" if self.similar else ""
        return self.plain + hint


class ExpiredError(UnknownSubjectError):
    """The person's record has expired, so they are not recognised."""


class UpgradeError(InputError):
    """None of the photos of these `subjects` can be moved to the new model."""

    def __init__(self, message: str, subjects: Sequence[str]) -> None:
        super().__init__(message, subjects)
        self.subjects = list(subjects)

    def __str__(self) -> str:
        return str(self.args[0])


class ModelError(InputError):
    """A model bundle cannot be used."""


class GalleryError(EarmarkError):
    """A gallery is absent, busy, unwritable or newer than this release."""


class LaterFormatError(GalleryError):
    """A later release stored it. It is left as it is."""


class ChainError(EarmarkError):
    """The chain cannot be reached, is the wrong one, or refused a transaction."""


class IntegrityError(EarmarkError):
    """Stored data or a proof does not match what was signed."""


class MissingExtraError(EarmarkError, ImportError):
    """An optional part of Earmark is not installed."""
