"""Routes for admin keys: receipts and integrity."""

import json
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request

from earmark.errors import ChainError
from earmark.service import replies
from earmark.service.failures import Refused
from earmark.service.guards import AdminOnly
from earmark.service.state import service_of
from earmark.service.uploads import SubjectName

router = APIRouter(route_class=AdminOnly, tags=["admin key"], responses=replies.FAILURES)


@router.get("/v1/receipts/subjects/{subject:path}")
def enrolment_receipt(request: Request, subject: SubjectName) -> Any:
    """A proof of a person's enrolments, for `earmark check-proof`."""
    return json.loads(service_of(request).gallery.prove(subject))


@router.get("/v1/receipts/events/{event}")
def event_receipt(request: Request, event: int) -> Any:
    """A proof of one event, such as an erasure."""
    return json.loads(service_of(request).gallery.prove(event))


@router.post("/v1/audit")
def audit(request: Request, repair: bool = False) -> dict[str, Any]:
    """Check both copies in full, as `earmark audit` does."""
    return service_of(request).monitor.audit(repair=repair).to_json()


@router.get("/v1/integrity", response_model=replies.Integrity)
def integrity(request: Request) -> Any:
    """The checkpoint, any fault, the last audit, and recent repairs."""
    service = service_of(request)
    gallery = service.gallery
    checkpoint = gallery.checkpoint
    return {
        "people": gallery.people,
        "events": checkpoint.size,
        "root": checkpoint.root.hex(),
        "public_key": gallery.public_key,
        "fault": service.monitor.fault,
        "write_fault": service.monitor.write_fault,
        "last_audit": service.monitor.last_audit,
        "repairs": gallery.repairs(),
    }


@router.get("/v1/anchor", response_model=replies.Anchor)
def anchor(request: Request) -> Any:
    """How many events are local, mined and finalised, and why the rest cannot be sent."""
    chain = service_of(request).gallery.chain
    if not chain.configured:
        raise Refused(404, "no_chain", "the gallery has no chain")
    status, fault = chain.status(), None
    if status.sent < status.local:
        try:
            chain.anchoring().step()  # what the service is trying anyway
        except ChainError as error:
            fault = str(error)
    return asdict(status) | {"fault": fault}
