"""Routes for any key. Scores would let a caller climb toward a match, so only admins see them."""

from base64 import b64encode
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

import earmark
from earmark.gallery.api_keys import Role
from earmark.gallery.people.admission import flaw
from earmark.service import replies
from earmark.service.failures import Refused
from earmark.service.guards import Keyed
from earmark.service.limits import MAX_PHOTOS
from earmark.service.state import service_of
from earmark.service.uploads import Cropped, Photos, SubjectName, read_photos
from earmark.subjects import clean_name

router = APIRouter(route_class=Keyed, tags=["any key"], responses=replies.FAILURES)
_AS_SET: dict[str, Any] = {"response_model_exclude_unset": True}


def _chosen_rate(
    request: Request,
    false_match_rate: Annotated[
        float | None, Query(description="The share of strangers who may be matched. Admins only.")
    ] = None,
) -> float | None:
    if false_match_rate is not None and not _sees_scores(request):
        raise Refused(403, "forbidden", "only an admin key may choose the false-match rate")
    return false_match_rate


Rate = Annotated[float | None, Depends(_chosen_rate)]
Fuse = Annotated[bool, Query(description="Take several photos of one person as one probe.")]


@router.post("/v1/identify", response_model=replies.Identified, **_AS_SET)
def identify(
    request: Request,
    photos: Photos,
    rate: Rate,
    top: Annotated[int, Query(ge=1, le=100)] = 5,
    fuse: Fuse = False,
    cropped: Cropped = False,
) -> Any:
    """Name the enrolled person in a photo, or nobody. A recognition key gets no candidates."""
    sent, gallery = read_photos(photos, 1, MAX_PHOTOS if fuse else 1), service_of(request).gallery
    key = request.state.caller.name
    result = gallery.identify(sent, top=top, cropped=cropped, false_match_rate=rate, key=key)
    service_of(request).metrics.decided("identify", result.subject is not None)
    if _sees_scores(request):
        return result.to_json()
    seen = {"box": result.box, "side": result.side}
    return {"photo": result.photo, "subject": result.subject, "candidates": []} | seen


@router.post("/v1/subjects/{subject:path}/verify", response_model=replies.Verified, **_AS_SET)
def verify(
    request: Request,
    subject: SubjectName,
    photos: Photos,
    rate: Rate,
    fuse: Fuse = False,
    cropped: Cropped = False,
) -> Any:
    """Check that a photo shows the person it is claimed to."""
    sent, gallery = read_photos(photos, 1, MAX_PHOTOS if fuse else 1), service_of(request).gallery
    how = {"cropped": cropped, "key": request.state.caller.name}
    if _sees_scores(request):
        result = gallery.verify(subject, sent, false_match_rate=rate, **how)
        return _counted(request, "verify", asdict(result))
    claim: dict[str, Any] = {"photo": sent[0].name, "subject": clean_name(subject)}
    try:
        claim |= {"match": gallery.verify(subject, sent, **how).match}
    except earmark.UnknownSubjectError as error:  # or this key could find out who is enrolled
        # A spelling is offered only to the ear that it belongs to, which identify would name too.
        found = error.similar and gallery.identify(sent, **how).subject
        claim |= {"match": False} | ({"similar": [found]} if found in error.similar else {})
    return _counted(request, "verify", claim)


@router.post("/v1/compare", response_model=replies.Compared, **_AS_SET)
def compare(request: Request, photos: Photos, rate: Rate, cropped: Cropped = False) -> Any:
    """Check whether two photos show the same person. Send the field photo twice."""
    (a, b), model = read_photos(photos, 2, 2), service_of(request).gallery.model
    result = earmark.compare(a, b, model=model, cropped=cropped, false_match_rate=rate)
    decision = asdict(result) if _sees_scores(request) else {"match": result.match}
    return _counted(request, "compare", {"photos": [a.name, b.name]} | decision)


@router.post("/v1/detect", response_model=replies.Detected, **_AS_SET)
def detect(request: Request, photos: Photos) -> Any:
    """Find the ears in a photo, best first."""
    [photo] = read_photos(photos, 1, 1)
    ears = service_of(request).gallery.model.detect(photo)
    return {"photo": photo.name, "ears": list(map(asdict, ears))}


@router.post("/v1/quality", response_model=replies.Quality)
def quality(
    request: Request,
    photos: Photos,
    crop: Annotated[bool, Query(description="Include the ear, as a JPEG in base64.")] = False,
    cropped: Cropped = False,
) -> Any:
    """Which ear of a photo would be enrolled, and what to do if it would be refused."""
    [photo] = sent = read_photos(photos, 1, 1)
    [ear] = service_of(request).gallery.model.try_ears(sent, cropped=cropped)
    reply: dict[str, Any] = {"photo": photo.name}
    if isinstance(ear, earmark.PhotoError):
        refusal: earmark.PhotoError | None = ear
    else:
        refusal = flaw(ear, ())
        reply |= {"box": ear.box, "side": ear.side, "turn": ear.turn}
        reply["crop"] = b64encode(ear.crop()) if crop else None
    if refusal is None:
        return reply | {"usable": True}
    if not isinstance(refusal, earmark.RefusedError | earmark.NoEarError):
        raise refusal
    reason = refusal.reason if isinstance(refusal, earmark.RefusedError) else "no_ear"
    return reply | {"usable": False, "reason": reason, "advice": refusal.cause}


@router.get("/v1/gallery")
def settings(request: Request) -> dict[str, bool | int | None]:
    """What people should be told: whether ear crops are kept, and how long a journal is."""
    gallery = service_of(request).gallery
    return {"keeps_crops": gallery.keeps_crops, "journal_days": gallery.journal.days}


@router.get("/v1/key")
async def key(request: Request) -> dict[str, str]:
    """The name and role of the key in use."""
    return dict(request.state.caller._asdict())


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    content = generate_latest(service_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


def _counted(request: Request, action: str, reply: dict[str, Any]) -> dict[str, Any]:
    service_of(request).metrics.decided(action, reply["match"])
    return reply


def _sees_scores(request: Request) -> bool:
    return request.state.caller.role is Role.ADMIN
