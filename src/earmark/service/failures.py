"""How errors look over HTTP: a stable code and a plain message."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from earmark import errors


class Refused(HTTPException):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


_CODES: list[tuple[type[Exception], int, str]] = [
    (errors.NoEarError, 422, "no_ear"),
    (errors.PhotoError, 422, "bad_photo"),
    (errors.ExpiredError, 404, "expired"),
    (errors.UnknownSubjectError, 404, "unknown_subject"),
    (errors.InputError, 422, "bad_input"),
    (RequestValidationError, 422, "bad_input"),
    (errors.IntegrityError, 503, "integrity_failure"),
    (errors.ChainError, 503, "chain_unavailable"),
    (errors.EarmarkError, 503, "gallery_unavailable"),
    (OSError, 503, "gallery_unavailable"),
]
_SEND_A_PHOTO = "send the image's bytes as a multipart file, or as the whole body"
HANDLED = (errors.EarmarkError, OSError, HTTPException, RequestValidationError)


def classify(error: Exception) -> tuple[int, str]:
    """Its status and code."""
    if isinstance(error, HTTPException):
        return error.status_code, getattr(error, "code", HTTPStatus(error.status_code).name.lower())
    return next((status, code) for kind, status, code in _CODES if isinstance(error, kind))


def failure(error: Exception, *, trusted: bool) -> JSONResponse:
    """Only a `trusted` caller is told a fault's details, which name the server's files."""
    status, code = classify(error)
    if isinstance(error, HTTPException):
        return JSONResponse({"code": code, "error": error.detail}, status, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]  # without the input, which may be a photo
        field = next(part for part in reversed(first["loc"]) if isinstance(part, str))
        message = _SEND_A_PHOTO if field == "photo" else first["msg"]
        return JSONResponse({"code": code, "error": f"{field}: {message}"}, status)
    if isinstance(error, errors.PhotoError):
        reason = {"reason": error.reason} if isinstance(error, errors.RefusedError) else {}
        reply = {"photo": error.photo, "code": code, "error": error.cause}
        return JSONResponse(reply | reason, status)
    if isinstance(error, errors.UnknownSubjectError) and error.similar:
        told = (
            {"error": str(error), "similar": error.similar} if trusted else {"error": error.plain}
        )
        return JSONResponse({"code": code} | told, status)
    message = str(error) if trusted or status < 500 else "the service needs its administrator"
    return JSONResponse({"code": code, "error": message}, status)
