"""The trust directory: which gallery belongs at which location."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from platformdirs import user_data_dir

from earmark.errors import GalleryError
from earmark.files import sync_folder
from earmark.gallery.storage.store import Store
from earmark.gallery.trust.files import locked, read_record, write_record
from earmark.gallery.trust.keys import Trust

Location = str | os.PathLike[str] | None


class Home:
    def __init__(self, path: Location = None) -> None:
        path = path or os.environ.get("EARMARK_HOME") or user_data_dir("earmark", appauthor=False)
        self.path = Path(path).expanduser().absolute()

    def trust(self, gallery_id: str) -> Trust:
        return Trust(self.path / "galleries" / gallery_id)

    def find(self, store: Store) -> Trust | None:
        for binding in self._bindings(store.places):
            if binding.exists():
                return self.trust(read_record(binding))
        return None

    @contextmanager
    def changing(self, store: Store) -> Iterator[None]:
        """Hold this while deciding which gallery goes in `store`."""
        if self.path.resolve().is_relative_to(store.places[-1]):
            raise GalleryError(f"{store.location} cannot be a gallery: it would hold its own keys")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.path.iterdir()):
            self.path.chmod(0o700)
        if os.name == "posix" and self.path.stat().st_mode & 0o002:
            raise GalleryError(f"anyone can write to {self.path}, so it cannot hold keys")
        for name in ("galleries", "locations"):
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        sync_folder(self.path)
        with locked(self.path / "lock"):
            yield

    def make_room(self, gallery_id: str) -> Trust:
        trust = self.trust(gallery_id)
        trust.folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(trust.folder.parent)
        return trust

    def bind(self, trust: Trust, former_places: Sequence[str] = ()) -> None:
        bindings = self._bindings(trust.settings.places)
        for binding in reversed(bindings):
            write_record(binding, trust.folder.name)
        for former in set(self._bindings(former_places)) - set(bindings):
            if former.exists() and read_record(former) == trust.folder.name:
                former.unlink()

    def _bindings(self, places: Sequence[str]) -> list[Path]:
        digests = (sha256(os.fsencode(place)).hexdigest() for place in dict.fromkeys(places))
        return [self.path / "locations" / digest for digest in digests]
