"""Every error is `{"detail": "One sentence that names the cause."}`."""

import logging

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from ingest.uploads import BadUpload

logger = logging.getLogger(__name__)


def error(status: int, detail: str) -> HttpResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "30"}}.get(status)
    return JsonResponse({"detail": detail}, status=status, headers=headers)


def handle_errors(api: NinjaAPI) -> None:
    @api.exception_handler(HttpError)
    def refused(request: HttpRequest, refusal: HttpError) -> HttpResponse:
        return error(refusal.status_code, str(refusal))

    @api.exception_handler(BadUpload)
    def bad_upload(request: HttpRequest, refusal: BadUpload) -> HttpResponse:
        return error(refusal.status, str(refusal))

    @api.exception_handler(ValidationError)
    def invalid(request: HttpRequest, mistake: ValidationError) -> HttpResponse:
        wanted: dict[str, list[str]] = {}
        for each in mistake.errors:
            wanted.setdefault(_field(request, each["loc"]), []).append(each["msg"])
        return error(400, " ".join(f"{field}: {', or: '.join(why)}." for field, why in wanted.items()))

    def unavailable(request: HttpRequest, cause: Exception | type[Exception]) -> HttpResponse:
        logger.exception("The database or the disk failed", extra={"path": request.path})
        return error(503, "The server's database or disk failed, and may be full. Try again later.")

    for kind in (DatabaseError, InterfaceError, OSError):
        api.add_exception_handler(kind, unavailable)


def _field(request: HttpRequest, location: tuple[str | int, ...]) -> str:
    """A location may also name the view's argument and a union's member, which callers never see."""
    return str(next((part for part in location[1:] if part in request.GET), location[-1]))
