"""The model that a gallery's log pins. Another process may upgrade it at any moment."""

from collections.abc import Callable
from hashlib import sha256

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.view import View
from earmark.gallery.storage.store import MODEL
from earmark.recognition.model import Model


class ModelChanged(GalleryError):
    """Templates of one model must never be compared with, or stored among, another's."""


class PinnedModel:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._model: Model | None = None

    def current(self) -> Model:
        self._model = self._log.read(self._load)
        return self._model

    def last(self) -> Model:
        """The one that was last given out, and so the one that a caller's templates are from."""
        return self._model or self.current()

    def using[Answer](self, work: Callable[[Model], Answer]) -> Answer:
        """Do the work again if an upgrade came between."""
        try:
            return work(self.last())
        except ModelChanged:
            return work(self.current())

    @staticmethod
    def checking[Answer](
        model: Model, action: Callable[[View], Answer]
    ) -> Callable[[View], Answer]:
        def checked(view: View) -> Answer:
            if view.policy.model_sha256 != model.sha256:
                raise ModelChanged(
                    "the gallery has moved to another model; make the templates again with "
                    "`gallery.model`"
                )
            return action(view)

        return checked

    def _load(self, view: View) -> Model:
        if self._model and self._model.sha256 == view.policy.model_sha256:
            return self._model
        content = view.store.part(MODEL)
        if sha256(content).hexdigest() != view.policy.model_sha256:
            raise IntegrityError("the stored model is not the one that the log pins")
        model = Model(content)
        model.sha256 = view.policy.model_sha256  # or it would be hashed again
        return model
