"""Joining two records, which must show one person, or either could pass as the other."""

from collections.abc import Collection, Mapping, Sequence

from earmark.errors import RefusedError
from earmark.gallery.log.log import Change
from earmark.gallery.log.view import View
from earmark.gallery.people import records
from earmark.gallery.people.admission import Refusal, is_present
from earmark.gallery.people.mismatches import mismatches
from earmark.gallery.people.recognition import Enrolled
from earmark.gallery.results import Record
from earmark.recognition.matching import Matcher
from earmark.recognition.people import Candidate, People, nearest_but
from earmark.recognition.templates import Rows, Template


def merge_alike(
    typed_source: str, typed_into: str, matcher: Matcher, view: View
) -> tuple[Change, Record]:
    """Refused if enrolling the source's photos under the other subject would be a mismatch."""
    planned = records.merge(typed_source, typed_into, view)
    source, into = view.person(typed_source), view.person(typed_into)
    enrolled = Enrolled(view)
    photos = enrolled.templates([source.subject, into.subject])
    offered, had = photos[source.subject], photos[into.subject]
    count = len(enrolled) - is_present(source, view) - is_present(into, view) + 1
    rivals = _Merged(enrolled, source.subject, count)
    if had and mismatches(into.subject, had, dict(enumerate(offered)), rivals, matcher):
        cause = (
            f"the ear of {source.subject} is unlike that of {into.subject}; "
            f"check that they are one person, or use --allow {Refusal.MISMATCH}"
        )
        raise RefusedError(source.subject, cause, Refusal.MISMATCH.value)
    return planned


class _Merged:
    """`People` without the source, who would be the best rival of their own photos."""

    def __init__(self, people: People, source: str, count: int) -> None:
        self._people, self._source, self._count = people, source, count

    def __len__(self) -> int:
        return self._count

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        return nearest_but(self._source, self._people, vectors, top)

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        return self._people.templates(subjects)
