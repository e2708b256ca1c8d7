"""Photos as they arrive: bytes in a multipart form, never a path or an address."""

from typing import Annotated

from fastapi import File, Path, Query, UploadFile
from starlette.formparsers import MultiPartParser

from earmark.errors import InputError
from earmark.photos import NamedBytes
from earmark.service.limits import MAX_UPLOAD_BYTES

# Starlette would move a large upload to a temporary file. No photo may touch the disk.
MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES + 1

Photos = Annotated[
    list[UploadFile],
    File(
        alias="photo",
        description="An image file's bytes.",
        # Swagger UI offers a file chooser only for this older way of saying so.
        json_schema_extra={"items": {"type": "string", "format": "binary"}},
    ),
]
Cropped = Annotated[bool, Query(description="The photo is an ear crop already.")]
SubjectName = Annotated[str, Path(description="What the person is enrolled as, percent-encoded.")]


def read_photos(uploads: list[UploadFile], least: int, most: int) -> list[NamedBytes]:
    if not least <= len(uploads) <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise InputError(f"this takes {wanted} of the field photo, not {len(uploads)}")
    return [_taken(upload) for upload in uploads]


def _taken(upload: UploadFile) -> NamedBytes:
    with upload.file as file:  # closed now, so that the content is held once
        return NamedBytes(file.read(), (upload.filename or "photo")[:255])
