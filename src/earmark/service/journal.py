"""Routes for admin keys: the journal of recognitions, and webhooks."""

from dataclasses import asdict
from datetime import date
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Request, Response

from earmark.errors import InputError
from earmark.gallery.journal import MOST_DAYS, as_csv
from earmark.service import replies
from earmark.service.guards import AdminOnly
from earmark.service.state import service_of

router = APIRouter(route_class=AdminOnly, tags=["admin key"], responses=replies.FAILURES)


@router.get(
    "/v1/journal", response_model=replies.Journal, responses={200: {"content": {"text/csv": {}}}}
)
def journal(
    request: Request,
    subject: str | None = None,
    since: Annotated[date | None, Query(description="A day, in the server's zone.")] = None,
    after: Annotated[int, Query(ge=0, lt=2**53, description="The previous page's next.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    format: Annotated[Literal["json", "csv"], Query(description="CSV is not paged.")] = "json",
) -> Any:
    """Who was recognised, when and by which key, oldest first."""
    own = service_of(request).gallery.journal
    entries = own(subject, since=since, after=after)
    if format == "csv":
        saved_as = {"Content-Disposition": 'attachment; filename="earmark-journal.csv"'}
        return Response(b"".join(as_csv(entries)), headers=saved_as, media_type="text/csv")
    page = list(islice(entries, limit + 1))
    following = page[limit - 1].number if len(page) > limit else None
    return {"days": own.days, "entries": list(map(asdict, page[:limit])), "next": following}


@router.put("/v1/journal")
def keep_journal(
    request: Request, days: Annotated[int, Body(embed=True, strict=True, ge=1, le=MOST_DAYS)]
) -> dict[str, int]:
    """Turn the journal on, or change how long it keeps an entry."""
    service_of(request).gallery.journal.keep(days)
    return {"days": days}


@router.delete("/v1/journal")
def delete_journal(request: Request) -> dict[str, None]:
    """Turn the journal off, and delete every entry."""
    if request.query_params:  # a filter must not turn into the deletion of everything
        raise InputError("this deletes the whole journal, and takes no parameters")
    service_of(request).gallery.journal.delete()
    return {"days": None}


@router.get("/v1/webhooks")
def webhooks(request: Request) -> dict[str, list[dict[str, str]]]:
    """Each one's name and host."""
    hosts = service_of(request).gallery.webhooks.hosts()
    return {"webhooks": [{"name": name, "host": host} for name, host in hosts.items()]}


@router.post("/v1/webhooks")
def add_webhook(
    request: Request, name: Annotated[str, Body()], url: Annotated[str, Body()]
) -> dict[str, str]:
    """Post each recognition to an address. The secret that signs them is shown this once."""
    return {"secret": service_of(request).gallery.webhooks.add(name, url)}


@router.delete("/v1/webhooks/{name:path}")
def remove_webhook(request: Request, name: str) -> dict[str, str]:
    """Stop one, and drop its waiting messages."""
    service_of(request).gallery.webhooks.remove(name)
    return {"removed": name}
