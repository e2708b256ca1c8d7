"""What each kind of write appends, given who is enrolled. No I/O but reading the index."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

from earmark.errors import InputError
from earmark.gallery.index import Index
from earmark.gallery.log import Change
from earmark.gallery.results import Erasure
from earmark.gallery.sealing import new_entries
from earmark.gallery.segments import Member
from earmark.ledger.events import Enroll, Erase
from earmark.recognition.templates import as_rows, novel
from earmark.subjects import name_key

MAX_TEMPLATES_A_PERSON = 5000


def enrolment(offered: Sequence[Enroll], index: Index) -> tuple[Change, tuple[int, list[bool]]]:
    """Also says how many people there were, and for each picture whether its person lacked it."""
    keys = [name_key(event.subject) for event in offered]
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    known = index.members(places)
    added = [True] * len(offered)
    for key, own in places.items():
        if len(own) > 1 or key in known:
            had = [entry.template for entry in known[key].entries] if key in known else []
            verdicts = _novel(had, [offered[place] for place in own], index.manifest.dimensions)
            for place, verdict in zip(own, verdicts, strict=True):
                added[place] = verdict

    events = list(compress(offered, added))
    entries = new_entries(events, index.tree.size)
    members: dict[str, Member] = {}
    for key, event, entry in zip(compress(keys, added), events, entries, strict=True):
        if key not in members:
            members[key] = known.get(key) or Member(event.subject, [])
        members[key].entries.append(entry)
    return Change(entries, members), (index.people, added)


def erasure(name: str, index: Index) -> tuple[Change, Erasure]:
    member = index.member(name)
    statements = {entry.position: entry.statement for entry in member.entries}
    entries = new_entries([Erase(tuple(statements))], index.tree.size)
    statements[index.tree.size] = entries[0].statement
    change = Change(entries, {name_key(name): Member(member.name, [])}, erased=member.entries)
    return change, Erasure(member.name, len(member.entries), index.tree.size, statements)


def policy_change(index: Index, **settings: Any) -> tuple[Change, None]:
    policy = replace(index.policy, **settings)
    return Change(new_entries([policy], index.tree.size), policy=policy), None


def _novel(had: list[bytes], offered: Sequence[Enroll], dimensions: int) -> list[bool]:
    if len(offered) <= MAX_TEMPLATES_A_PERSON:
        verdicts = novel(as_rows(had + [event.template for event in offered], dimensions), len(had))
        if len(had) + sum(verdicts) <= MAX_TEMPLATES_A_PERSON:
            return verdicts
    limit = f"the limit of {MAX_TEMPLATES_A_PERSON:,} photos"
    raise InputError(f"{offered[0].subject} would be over {limit} for one person")
