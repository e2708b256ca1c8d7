"""How long jobs tell their caller what they are doing."""

from collections.abc import Iterable, Sequence

from earmark.errors import PhotoError


class Progress:
    """Silent, and strict about bad photos. The CLI's subclass draws bars and carries on."""

    def track[Item](self, items: Sequence[Item], label: str) -> Iterable[Item]:
        return items

    def note(self, message: str) -> None:
        pass

    def bad_photo(self, error: PhotoError) -> None:
        raise error


SILENT = Progress()
