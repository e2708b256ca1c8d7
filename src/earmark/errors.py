"""Everything Earmark raises on purpose. A non-match is a result, never an error."""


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
    """The photo can be read, but no ear was found in it."""


class RefusedError(PhotoError):
    """The ear would make a poor or wrong enrolment. `reason` is what to `allow`, to insist."""

    def __init__(self, photo: str, cause: str, reason: str) -> None:
        super().__init__(photo, cause)
        self.args += (reason,)
        self.reason = reason


class UnknownSubjectError(InputError):
    """Nobody is enrolled under that name."""


class ModelError(InputError):
    """A model bundle cannot be used."""


class GalleryError(EarmarkError):
    """A gallery is absent, busy, unwritable or newer than this release."""


class ChainError(EarmarkError):
    """The chain cannot be reached, is the wrong one, or refused a transaction."""


class IntegrityError(EarmarkError):
    """Stored data or a proof does not match what was signed."""


class MissingExtraError(EarmarkError, ImportError):
    """An optional part of Earmark is not installed."""
