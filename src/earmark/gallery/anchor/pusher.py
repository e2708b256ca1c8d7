"""Anchoring in the background, so that writes neither wait for the chain nor fail with it."""

import atexit
import threading
import time
from collections.abc import Callable

from earmark.errors import EarmarkError
from earmark.forks import PerProcess
from earmark.gallery.log.repair import logger

BATCH_SECONDS = 1.0
_PARTING_SECONDS = 20

Step = Callable[[bool], tuple[int, int, int]]  # in a hurry? → sizes mined, sent and local


class Pusher(PerProcess):
    def __init__(self, step: Step) -> None:
        self._step = step
        super().__init__()

    def _start_process(self) -> None:
        self._turn = threading.Lock()
        self._thread: threading.Thread | None = None
        self._asked = False
        self._parting = threading.Event()

    def ask(self) -> None:
        with self._turn:
            self._asked = True
            if self._thread is None:
                self._parting.clear()
                self._thread = threading.Thread(
                    target=self._run, name="earmark-anchor", daemon=True
                )
                self._thread.start()
                atexit.register(self.finish)

    def finish(self) -> None:
        """Return once everything is sent, or it is clear that it cannot be."""
        if thread := self._thread:
            self._parting.set()
            thread.join()

    def _run(self) -> None:
        while True:
            with self._turn:
                if not self._asked:
                    self._thread = None
                    atexit.unregister(self.finish)
                    return
                self._asked = False
            try:
                self._push()
            except Exception as error:  # the thread must live to clear `_thread`
                cause = error if isinstance(error, EarmarkError | OSError) else type(error).__name__
                logger.warning("Stored, but not anchored yet: %s. It will be tried again.", cause)

    def _push(self) -> None:
        while not self._parting.wait(BATCH_SECONDS):
            mined, _, local = self._step(False)
            if mined == local:
                return
        deadline = time.monotonic() + _PARTING_SECONDS
        while (sizes := self._step(True))[1] < sizes[2]:
            if time.monotonic() > deadline:
                raise TimeoutError("an earlier transaction is still waiting to be mined")
            time.sleep(BATCH_SECONDS)
