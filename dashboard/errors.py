"""Error pages that say what to do next, and the same in JSON under /api/."""

import sys

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from dashboard.access import NeedsWriteAccess, is_let_in, sees_everything
from dashboard.api.errors import error
from dashboard.unsent_forms import UnsentForm
from history import disk


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        # In plain text: it is for whoever runs the server, who may be looking through curl or a proxy's log.
        advice = "Flakeboard doesn't answer to this host name: set FLAKEBOARD_URL to the address in use.\n"
        return HttpResponse(advice, "text/plain", status=400)
    return _error_response(request, 400, "This request can't be read", "It is malformed or too large.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, NeedsWriteAccess):
        advice = "Ask for it on GitHub. Once you have it, sign in again, or wait half an hour."
        return _error_response(request, 403, "This needs write access to the repository", advice)
    return _error_response(request, 403, "This needs an admin", "Ask one to do it, or to make you an admin.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a request that failed the CSRF check, as every open page does once its user signs in again."""
    # Only for our own pages: another site must not get its form onto one of ours.
    own_origins = [f"{request.scheme}://{request.get_host()}", settings.SITE_URL]
    if request.headers.get("Origin") in own_origins and not _wants_json(request):
        unsent = UnsentForm.of(request)
        if unsent:
            cause = "Its page was out of date, as happens when you sign in again in another tab."
            return render(request, "setup/unsent_form.html", {"unsent": unsent, "cause": cause}, status=403)
    advice = (
        "Nothing was changed. Go back, reload the page and send it again. If this keeps happening, "
        "allow cookies, and check that FLAKEBOARD_URL is the address in your browser."
    )
    return _error_response(request, 403, "This form is out of date", advice)


def needs_form(request: HttpRequest) -> HttpResponse:
    advice = "It only takes a form, and has no page of its own. Nothing was changed."
    return _error_response(request, 405, "This address can't be opened", advice)


def still_working(request: HttpRequest) -> HttpResponse:
    """Answer a form that was sent again, while the first is taking too long to wait for."""
    advice = "You sent this form twice, and the first is still being carried out. Look again in a minute."
    return _error_response(request, 409, "This is taking a while", advice)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _wants_json(request):
        return error(404, "There is no such route: /api/v1/docs lists them.")
    advice = "Check the address. A run that has only just ended may need a moment to arrive."
    if request.method == "POST":
        advice = "Nothing was changed. Someone may have removed it since you opened the page."
    if is_let_in(request) and not sees_everything(request):
        advice += " You see only the repositories that GitHub lets you read."
    return _error_response(request, 404, "There is nothing here", advice)


def server_error(request: HttpRequest) -> HttpResponse:
    status = 500
    title = "Something went wrong on our side"
    advice = "Try again in a moment. If it goes on, the server's log has the cause."
    if disk.is_full_disk_error(sys.exception()):
        status = 503
        title = "The server's disk is full"
        advice = "Nothing can be saved until whoever runs Flakeboard makes room. Then try again."
    if _wants_json(request):
        return error(status, f"{title}. {advice}")
    # Without the request, so that this asks nothing of a database that may be the cause.
    page = render_to_string("setup/error.html", {"status": status, "title": title, "advice": advice})
    return HttpResponse(page, status=status)


def _error_response(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    if _wants_json(request):
        return error(status, f"{title}. {advice}")
    context = {"status": status, "title": title, "advice": advice}
    return render(request, "setup/error.html", context, status=status)


def _wants_json(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")
