"""Objects that a forked process must not go on using as its parent left them."""

import os
from abc import ABC, abstractmethod
from weakref import WeakSet


class PerProcess(ABC):
    """A child has none of its parent's threads, and must share none of its connections."""

    def __init__(self) -> None:
        self._start_process()
        _alive.add(self)

    @abstractmethod
    def _start_process(self) -> None:
        """Make the locks, threads and connections that belong to one process."""


_alive: WeakSet[PerProcess] = WeakSet()


def _start_child() -> None:
    for instance in _alive:
        instance._start_process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
