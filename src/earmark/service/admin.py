"""Routes for admin keys: people, receipts and integrity."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request

from earmark.gallery.anchor.anchoring import AnchorStatus
from earmark.gallery.people.admission import Refusal
from earmark.service import replies
from earmark.service.failures import Refused
from earmark.service.guards import AdminOnly
from earmark.service.limits import MAX_PHOTOS
from earmark.service.state import service_of
from earmark.service.uploads import Cropped, Photos, SubjectName, read_photos

router = APIRouter(route_class=AdminOnly, tags=["admin key"], responses=replies.FAILURES)


@router.post(
    "/v1/subjects/{subject:path}/photos", response_model=replies.Enrolled | list[replies.Enrolled]
)
def enroll(
    request: Request,
    subject: SubjectName,
    photos: Photos,
    consent: Annotated[str, Form(description="How the person agreed.")] = "",
    cropped: Cropped = False,
    allow: Annotated[list[Refusal] | None, Query(description="Refusals to override.")] = None,
    force: Annotated[bool, Query(description="Allow all of those.")] = False,
) -> Any:
    """Enrol a photo. Several are stored all together or not at all, and the reply is a list."""
    sent, gallery = read_photos(photos, 1, MAX_PHOTOS), service_of(request).gallery
    enrolled = gallery.enroll(
        subject, sent, consent=consent, cropped=cropped, allow=allow or (), force=force
    )
    return list(map(asdict, enrolled)) if len(sent) > 1 else asdict(enrolled[0])


@router.get("/v1/subjects", response_model=replies.Subjects)
def subjects(
    request: Request,
    containing: Annotated[str, Query(description="Part of the name, in any case.")] = "",
    after: Annotated[str, Query(description="The previous page's next.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Any:
    """One page of the enrolled people, in name order."""
    found = service_of(request).gallery.subjects(
        containing=containing, after=after, limit=limit + 1
    )
    page = [{"subject": name, "templates": count} for name, count in found.items()][:limit]
    return {"subjects": page, "next": page[-1]["subject"] if len(found) > limit else None}


@router.get("/v1/receipts/subjects/{subject:path}")
def enrolment_receipt(request: Request, subject: SubjectName) -> Any:
    """A proof of a person's enrolments, for `earmark check-proof`."""
    return json.loads(service_of(request).gallery.prove(subject))


@router.get("/v1/subjects/{subject:path}", response_model=replies.Subject)
def subject(request: Request, subject: SubjectName) -> Any:
    """One enrolled person, under the name as it is stored."""
    name, templates = service_of(request).gallery.subject(subject)
    return {"subject": name, "templates": templates}


@router.delete(
    "/v1/subjects/{subject:path}", response_model=replies.Erased, response_model_exclude_unset=True
)
def erase(
    request: Request,
    subject: SubjectName,
    receipt: Annotated[bool, Query(description="Include a receipt that names them.")] = False,
) -> Any:
    """Remove a person's name and templates for good."""
    gallery = service_of(request).gallery
    gone = gallery.erase(subject)
    return gone.to_json() | ({"receipt": json.loads(gallery.prove(gone))} if receipt else {})


@router.get("/v1/receipts/events/{event}")
def event_receipt(request: Request, event: int) -> Any:
    """A proof of one event, such as an erasure."""
    return json.loads(service_of(request).gallery.prove(event))


@router.post("/v1/audit")
def audit(request: Request, repair: bool = False) -> dict[str, Any]:
    """Check both copies in full, as `earmark audit` does."""
    return service_of(request).watch.audit(repair=repair).to_json()


@router.get("/v1/integrity", response_model=replies.Integrity)
def integrity(request: Request) -> Any:
    """The checkpoint, the last audit, and recent repairs."""
    service = service_of(request)
    gallery = service.gallery
    checkpoint = gallery.checkpoint
    return {
        "people": gallery.people,
        "events": checkpoint.size,
        "root": checkpoint.root.hex(),
        "public_key": gallery.public_key,
        "last_audit": service.watch.last_audit,
        "repairs": gallery.repairs(),
    }


@router.get("/v1/anchor")
def anchor(request: Request) -> AnchorStatus:
    """How many events are local, mined and finalised."""
    chain = service_of(request).gallery.chain
    if not chain.configured:
        raise Refused(404, "no_chain", "the gallery has no chain")
    return chain.status()
