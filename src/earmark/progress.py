"""How long jobs tell their caller what they are doing."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from earmark.errors import PhotoError

Item = TypeVar("Item")


class Progress:
    """Silent, and strict about bad photos. The CLI's subclass draws bars and carries on."""

    def track(self, items: Sequence[Item], label: str) -> Iterable[Item]:
        return items

    def note(self, message: str) -> None:
        pass

    def bad_photo(self, error: PhotoError) -> None:
        raise error


SILENT = Progress()
