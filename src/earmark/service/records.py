"""Routes for admin keys that enrol people, and show, correct, export and erase their records."""

import json
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Form, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from earmark.errors import InputError
from earmark.gallery.gallery import Gallery
from earmark.gallery.people.admission import Refusal
from earmark.gallery.results import Erasure, Record
from earmark.service import replies
from earmark.service.failures import Refused
from earmark.service.guards import AdminOnly
from earmark.service.limits import MAX_PHOTOS
from earmark.service.state import service_of
from earmark.service.uploads import Cropped, Photos, SubjectName, read_photos
from earmark.subjects import clean_expiry, parse_details

router = APIRouter(route_class=AdminOnly, tags=["admin key"], responses=replies.FAILURES)

WithReceipt = Annotated[bool, Query(description="Include a receipt that names the erased.")]
_AS_SET: dict[str, Any] = {"response_model_exclude_unset": True}


class Correction(BaseModel):
    """A field that is left out stays as it is. An empty or null one is cleared."""

    model_config = ConfigDict(extra="forbid")
    name: str | None = None
    consent: str | None = None
    expires: str | None = Field(None, examples=["2031-12-31"])
    details: dict[str, str | None] = Field({}, description="Merged with the person's, by label.")


class Erasing(BaseModel):
    """Either some subjects, or everyone who has expired."""

    model_config = ConfigDict(extra="forbid")
    subjects: list[str] = []
    expired: bool = False


@router.post(
    "/v1/subjects/{subject:path}/photos", response_model=replies.Enrolled | list[replies.Enrolled]
)
def enroll(
    request: Request,
    subject: SubjectName,
    photos: Photos,
    consent: Annotated[str, Form(description="How the person agreed.")] = "",
    name: Annotated[str | None, Form(description="A name to show beside the subject.")] = None,
    expires: Annotated[str | None, Form(description="The record's last day.")] = None,
    detail: Annotated[list[str] | None, Form(description="LABEL=TEXT")] = None,
    cropped: Cropped = False,
    allow: Annotated[list[Refusal] | None, Query(description="Refusals to override.")] = None,
    force: Annotated[bool, Query(description="Allow all of those.")] = False,
) -> Any:
    """Enrol a photo. Several are stored all together or not at all, and the reply is a list."""
    sent = read_photos(photos, 1, MAX_PHOTOS)
    enrolled = service_of(request).gallery.enroll(
        subject,
        sent,
        consent=consent,
        name=name,
        expires=expires and clean_expiry(expires),
        details=parse_details(detail or ()),
        cropped=cropped,
        allow=allow or (),
        force=force,
    )
    return list(map(asdict, enrolled)) if len(sent) > 1 else asdict(enrolled[0])


@router.get("/v1/subjects", response_model=replies.Subjects, response_model_exclude_defaults=True)
def subjects(
    request: Request,
    containing: Annotated[str, Query(description="Part of a subject or name, loosely.")] = "",
    after: Annotated[str, Query(description="The previous page's next.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    expired: Annotated[bool, Query(description="Only the expired.")] = False,
) -> Any:
    """One page of the enrolled people, in order of subject."""
    found = service_of(request).gallery.summaries(
        containing=containing, after=after, limit=limit + 1, expired=expired
    )
    following = found[limit - 1].subject if len(found) > limit else None
    return {"subjects": [each._asdict() for each in found[:limit]], "next": following}


@router.get("/v1/subjects/{subject:path}", response_model=replies.Record)
def show(request: Request, subject: SubjectName) -> Any:
    """A person's record. A near miss finds them too, so read `subject` for its spelling."""
    return _reply(service_of(request).gallery.show(subject))


@router.patch("/v1/subjects/{subject:path}", response_model=replies.Record)
def update(request: Request, subject: SubjectName, correction: Correction) -> Any:
    """Correct a record, or renew its consent."""
    given = correction.model_dump(exclude_unset=True, exclude={"details"})
    fields = {field: value or "" for field, value in given.items()}
    if "expires" in fields:
        fields["expires"] = clean_expiry(fields["expires"])
    return _reply(service_of(request).gallery.update(subject, details=correction.details, **fields))


@router.post("/v1/subjects/{subject:path}/rename", response_model=replies.Record)
def rename(
    request: Request,
    subject: SubjectName,
    to: Annotated[str, Body(embed=True, description="The new subject.")],
    force: Annotated[bool, Query(description="Even if it is a near miss of another.")] = False,
) -> Any:
    """Change a person's subject."""
    return _reply(service_of(request).gallery.rename(subject, to, force=force))


@router.post("/v1/subjects/{subject:path}/merge", response_model=replies.Record)
def merge(
    request: Request,
    subject: SubjectName,
    into: Annotated[str, Body(embed=True, description="The subject that stays.")],
    allow: Annotated[
        list[Refusal] | None, Query(description="`mismatch`, for unlike ears.")
    ] = None,
    force: Annotated[bool, Query(description="The same.")] = False,
) -> Any:
    """Join two records of one person."""
    return _reply(service_of(request).gallery.merge(subject, into, allow=allow or (), force=force))


@router.get(
    "/v1/crops/{subject:path}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def crop(request: Request, subject: SubjectName, photo: int) -> Response:
    """The ear that is kept of one photo."""
    if not (kept := service_of(request).gallery.crop(subject, photo)):
        raise Refused(404, "not_found", "no crop is kept of that photo")
    return Response(kept, media_type="image/jpeg")


@router.get("/v1/exports/{subject:path}", responses={200: {"content": {"application/zip": {}}}})
def export(request: Request, subject: SubjectName, format: Literal["zip", "json"] = "zip") -> Any:
    """All that is held about a person, in a form that needs no Earmark to read."""
    held = service_of(request).gallery.export(subject)
    if format == "json":
        return held.to_json()
    saved_as = {"Content-Disposition": 'attachment; filename="earmark-export.zip"'}
    return Response(held.to_zip(), headers=saved_as, media_type="application/zip")


@router.delete("/v1/subjects/{subject:path}", response_model=replies.Erased, **_AS_SET)
def erase(
    request: Request,
    subject: SubjectName,
    photo: Annotated[int | None, Query(description="Erase only the photo with this id.")] = None,
    receipt: WithReceipt = False,
) -> Any:
    """Remove a person, or one of their photos, for good."""
    # A misspelt or empty photo must not turn into the erasure of the whole person.
    if stray := request.query_params.keys() - {"photo", "receipt"}:
        raise InputError(f"this takes the parameters photo and receipt, not {min(stray)}")
    gallery = service_of(request).gallery
    gone = gallery.erase(subject, photo=photo)
    return gone.to_json() | _receipt(gallery, [gone] if receipt else [])


@router.post("/v1/erasures", response_model=replies.Erasures, **_AS_SET)
def erase_many(request: Request, whom: Erasing, receipt: WithReceipt = False) -> Any:
    """Erase several people, or the expired, in one write. An unknown subject erases nobody."""
    if bool(whom.subjects) == whom.expired:
        raise InputError("give either subjects or expired")
    gallery = service_of(request).gallery
    gone = gallery.erase_expired() if whom.expired else gallery.erase_many(whom.subjects)
    erasures = [erasure.to_json() for erasure in gone]
    return {"erasures": erasures} | _receipt(gallery, gone if receipt else [])


def _receipt(gallery: Gallery, erasures: list[Erasure]) -> dict[str, Any]:
    return {"receipt": json.loads(gallery.prove(erasures))} if erasures else {}


def _reply(record: Record) -> dict[str, Any]:
    return record.to_json() | {"templates": len(record.photos), "advice": record.advice}
