"""Reads and writes of a log, held to its chain and to the model that it pins."""

from collections.abc import Callable
from functools import partial

from earmark.gallery.anchor.chain import Chain
from earmark.gallery.log.log import EventLog, Plan
from earmark.gallery.log.view import View
from earmark.gallery.people.pinned import PinnedModel


class Access:
    def __init__(self, log: EventLog) -> None:
        self.log, self.chain, self.pinned = log, Chain(log), PinnedModel(log)

    def read[Answer](self, action: Callable[[View], Answer]) -> Answer:
        self.chain.guard()
        return self.log.read(action)

    def write[Answer](self, plan: Plan[Answer]) -> Answer:
        return self.writing(partial(self.log.write, plan))

    def writing[Answer](self, job: Callable[[], Answer]) -> Answer:
        # A shared database could hide another machine's write, and building on that would fork.
        self.chain.guard(now=self.log.store.shared)
        answer = job()
        self.chain.written()
        return answer
