"""Routes for any key: recognition from a camera's frames. They show no scores."""

from time import monotonic
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request

from earmark.errors import InputError
from earmark.service import replies
from earmark.service.guards import Keyed
from earmark.service.state import service_of
from earmark.service.uploads import Photos, read_photos
from earmark.video.results import Seen

router = APIRouter(route_class=Keyed, tags=["any key"], responses=replies.FAILURES)

StreamName = Annotated[str, Path(max_length=100, description="Any name for this camera.")]


@router.post("/v1/watch/{stream}", response_model=replies.Watched)
def watch(
    request: Request,
    stream: StreamName,
    photos: Photos,
    time: Annotated[
        float | None, Query(description="The frame's, in seconds. Default: when it arrives.")
    ] = None,
    liveness: Annotated[bool, Query(description="Wait for a turn that shows a real ear.")] = True,
) -> Any:
    """Take a camera's next frame. Each visit is in one reply: when it is named, or else ends."""
    [photo] = read_photos(photos, 1, 1)
    with service_of(request).streams.using(request.state.caller, stream, liveness=liveness) as own:
        if own.liveness != liveness:
            raise InputError("liveness must be the same for all the frames of a stream")
        now = monotonic() - own.started if time is None else time
        return _reply(request, own.watcher.see(photo, now))


@router.delete("/v1/watch/{stream}", response_model=replies.Watched)
def end_watch(request: Request, stream: StreamName) -> Any:
    """End a stream, and the visits that are going on in it."""
    with service_of(request).streams.using(request.state.caller, stream, end=True) as own:
        return _reply(request, own.watcher.finish())


def _reply(request: Request, seen: Seen) -> dict[str, Any]:
    for visit in seen.decided:
        service_of(request).metrics.decided("watch", bool(visit))
    visits = [visit.to_json() for visit in seen.decided]
    return {"ears": [ear._asdict() for ear in seen.ears], "visits": visits}
