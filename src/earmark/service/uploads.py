"""Photos as they arrive: bytes in a multipart form or as the body, never a path or an address."""

from io import BytesIO
from typing import Annotated, Any

from fastapi import File, Path, Query, UploadFile
from starlette import datastructures
from starlette.formparsers import MultiPartParser
from starlette.requests import Request

from earmark.errors import InputError
from earmark.photos import NamedBytes
from earmark.service.limits import MAX_UPLOAD_BYTES

# Starlette would move a large upload to a temporary file. No photo may touch the disk.
MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES + 1

Photos = Annotated[
    list[UploadFile],
    File(
        alias="photo",
        description="An image file's bytes. One photo may instead be the request's whole body.",
        # Swagger UI offers a file chooser only for this older way of saying so.
        json_schema_extra={"items": {"type": "string", "format": "binary"}},
    ),
]
Cropped = Annotated[bool, Query(description="The photo is an ear crop already.")]
SubjectName = Annotated[str, Path(description="What the person is enrolled as, percent-encoded.")]


class PhotoRequest(Request):
    """A bare image stands for a form with that one photo. The query gives the other fields."""

    async def form(self, **limits: Any) -> datastructures.FormData:  # type: ignore[override]
        kind = self.headers.get("content-type", "").lower()
        if not kind.startswith("multipart/"):
            body = b"".join([chunk async for chunk in self.stream()])
            # curl calls any body a URL-encoded form, unless told otherwise. No such form is binary.
            if body and (kind.startswith("image/") or not body.isascii()):
                fields = [pair for pair in self.query_params.multi_items() if pair[0] != "photo"]
                return datastructures.FormData([*fields, ("photo", UploadFile(BytesIO(body)))])
            return datastructures.FormData()
        return await super().form(**limits)


def read_photos(uploads: list[UploadFile], least: int, most: int) -> list[NamedBytes]:
    if not least <= len(uploads) <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise InputError(f"this takes {wanted} of the field photo, not {len(uploads)}")
    return [_taken(upload) for upload in uploads]


def _taken(upload: UploadFile) -> NamedBytes:
    with upload.file as file:  # closed now, so that the content is held once
        return NamedBytes(file.read(), (upload.filename or "photo")[:255])
