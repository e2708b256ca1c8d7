"""The application: routes, the page, and API docs that need no network."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import anyio.to_thread
from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.staticfiles import StaticFiles

import earmark
from earmark.recognition.cores import cores
from earmark.service import admin, journal, recognition, records, video
from earmark.service.failures import Refused, failure
from earmark.service.sites import SameSite
from earmark.service.state import Service

_PAGE = Path(__file__).with_name("page")
# Windows takes these from its registry, where programs often set them wrongly.
_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}
_HOW_TO_BEGIN = (
    "Make a key with `earmark keys add NAME --role admin`, press **Authorize**, and paste it. "
    "A program sends it as `Authorization: Bearer KEY`."
)


class _DescribedKey(HTTPBearer):
    """Only tells OpenAPI about the key. The routes' guards check it."""

    async def __call__(self, request: HTTPConnection) -> None:
        return None


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Each thread may hold a decoded photo, and more of them would only share the cores.
        anyio.to_thread.current_default_thread_limiter().total_tokens = cores() + 4
        with service.monitor.running():
            yield

    app = FastAPI(
        title="Earmark",
        version=earmark.__version__,
        summary="Recognise enrolled, consenting people by their ears.",
        description=_HOW_TO_BEGIN,
        openapi_url=None,  # and so none of FastAPI's own pages, which load from other sites
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.service = service
    app.add_middleware(SameSite, hosts=service.options.hosts, origins=service.options.origins)
    for router in (recognition.router, video.router, records.router, journal.router, admin.router):
        app.include_router(router, dependencies=[Depends(_DescribedKey(scheme_name="key"))])
    for suffix, media_type in _TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.mount("/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))

    @app.exception_handler(HTTPException)
    @app.exception_handler(Exception)
    async def report(request: Request, error: Exception) -> JSONResponse:
        if not isinstance(error, HTTPException):
            error = Refused(500, "internal_error", "something went wrong; see the server's log")
        return failure(error, trusted=False)

    @app.get("/health", tags=["no key"])
    async def health(
        writes: Annotated[bool, Query(description="False asks only about recognition.")] = True,
    ) -> JSONResponse:
        """200 while the gallery can be read and changed, and 503 while it cannot."""
        if service.monitor.fault:
            raise Refused(503, "gallery_unavailable", "the service needs its administrator")
        if writes and service.monitor.write_fault:
            raise Refused(503, "read_only", "recognition works, but no change can be stored")
        return JSONResponse({"status": "ok"})

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_PAGE / "docs.html")

    @app.get("/openapi.json", include_in_schema=False)
    async def schema() -> JSONResponse:
        return JSONResponse(app.openapi())

    return app
