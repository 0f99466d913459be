"""Every error is `{"detail": "One sentence that names the cause."}`."""

import logging

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from ingest.uploads import BadUpload

logger = logging.getLogger(__name__)


def error(status: int, detail: str) -> HttpResponse:
    headers = {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif status == 503:
        headers["Retry-After"] = "30"
    return JsonResponse({"detail": detail}, status=status, headers=headers)


def handle_errors(api: NinjaAPI) -> None:
    @api.exception_handler(HttpError)
    def refused(request: HttpRequest, refusal: HttpError) -> HttpResponse:
        return error(refusal.status_code, str(refusal))

    @api.exception_handler(BadUpload)
    def bad_upload(request: HttpRequest, refusal: BadUpload) -> HttpResponse:
        fields = {"path": request.path, "status": refusal.status, "reason": str(refusal)}
        logger.warning("An upload was refused", extra=fields)
        return error(refusal.status, str(refusal))

    @api.exception_handler(ValidationError)
    def invalid(request: HttpRequest, refusal: ValidationError) -> HttpResponse:
        # A parameter with a union type has one message for each type that it could have had.
        messages_by_field: dict[str, list[str]] = {}
        for problem in refusal.errors:
            field = _field_name(request, problem["loc"])
            messages_by_field.setdefault(field, []).append(problem["msg"])
        sentences = []
        for field, messages in messages_by_field.items():
            sentences.append(f"{field}: {', or: '.join(messages)}.")
        return error(400, " ".join(sentences))

    def unavailable(request: HttpRequest, cause: Exception | type[Exception]) -> HttpResponse:
        logger.exception("The database or the disk failed", extra={"path": request.path})
        return error(503, "The server's database or disk failed, and may be full. Try again later.")

    for kind in (DatabaseError, InterfaceError, OSError):
        api.add_exception_handler(kind, unavailable)


def _field_name(request: HttpRequest, location: tuple[str | int, ...]) -> str:
    """Return the parameter's name from a location such as ("query", "period", "days", "constrained-int")."""
    for part in location[1:]:
        if part in request.GET:
            return str(part)
    return str(location[-1])
