"""Routes for any key. Scores would let a caller climb toward a match, so only admins see them."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

import earmark
from earmark.gallery.api_keys import Role
from earmark.service import replies
from earmark.service.guards import Keyed
from earmark.service.state import service_of
from earmark.service.uploads import Cropped, Photos, SubjectName, read_photos
from earmark.subjects import clean_name

router = APIRouter(route_class=Keyed, tags=["any key"], responses=replies.FAILURES)
_DECIDED: dict[str, Any] = {"response_model_exclude_unset": True}


@router.post("/v1/identify", response_model=replies.Identified)
def identify(
    request: Request,
    photos: Photos,
    top: Annotated[int, Query(ge=1, le=100)] = 5,
    cropped: Cropped = False,
) -> Any:
    """Name the enrolled person in a photo, or nobody. A recognition key gets no candidates."""
    [photo] = read_photos(photos, 1, 1)
    result = service_of(request).gallery.identify(photo, top=top, cropped=cropped).to_json()
    return result if _sees_scores(request) else result | {"candidates": []}


@router.post("/v1/subjects/{subject:path}/verify", response_model=replies.Verified, **_DECIDED)
def verify(request: Request, subject: SubjectName, photos: Photos, cropped: Cropped = False) -> Any:
    """Check that a photo shows the person it is claimed to."""
    [photo] = read_photos(photos, 1, 1)
    gallery = service_of(request).gallery
    if _sees_scores(request):
        return asdict(gallery.verify(subject, photo, cropped=cropped))
    try:
        match = gallery.verify(subject, photo, cropped=cropped).match
    except earmark.UnknownSubjectError:  # or this key could find out who is enrolled
        match = False
    return {"photo": photo.name, "subject": clean_name(subject), "match": match}


@router.post("/v1/compare", response_model=replies.Compared, **_DECIDED)
def compare(request: Request, photos: Photos, cropped: Cropped = False) -> Any:
    """Check whether two photos show the same person. Send the field photo twice."""
    a, b = read_photos(photos, 2, 2)
    result = earmark.compare(a, b, model=service_of(request).gallery.model, cropped=cropped)
    decision = asdict(result) if _sees_scores(request) else {"match": result.match}
    return {"photos": [a.name, b.name]} | decision


@router.post("/v1/detect", response_model=replies.Detected)
def detect(request: Request, photos: Photos) -> Any:
    """Find the ears in a photo, best first."""
    [photo] = read_photos(photos, 1, 1)
    ears = service_of(request).gallery.model.detect(photo)
    return {"photo": photo.name, "ears": list(map(asdict, ears))}


@router.get("/v1/key")
async def key(request: Request) -> dict[str, str]:
    """The name and role of the key in use."""
    return dict(request.state.caller._asdict())


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    content = generate_latest(service_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


def _sees_scores(request: Request) -> bool:
    return request.state.caller.role is Role.ADMIN
