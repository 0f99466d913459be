from collections.abc import Callable

from django.contrib import auth, messages
from django.contrib.auth.models import AnonymousUser
from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed

from dashboard import errors
from dashboard.models import User
from dashboard.sign_in import admissions
from github_api.credentials import web_root

Handler = Callable[[HttpRequest], HttpResponse]


def health_check(get_response: Handler) -> Handler:
    """Answers /healthz before the host and scheme are checked, since probes ask by IP and without TLS."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info != "/healthz":
            return get_response(request)
        try:
            User.objects.exists()
        except Error:
            return HttpResponse("The database doesn't answer.\n", "text/plain", status=503)
        return HttpResponse("ok\n", "text/plain")

    return middleware


def check_admission(get_response: Handler) -> Handler:
    """Treats a user as a stranger unless the provider that manages them still lets them in."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if isinstance(request.user, User):
            try:
                admissions.check(request.user)
            except admissions.NotAdmitted as refusal:
                auth.logout(request)
                messages.error(request, str(refusal))
            except admissions.Unconfirmed as problem:
                # The session stays, so that they are back in as soon as GitHub is.
                request.user = AnonymousUser()
                request.unconfirmed_access = str(problem)  # type: ignore[attr-defined]
        return get_response(request)

    return middleware


def explain_form_addresses(get_response: Handler) -> Handler:
    """Replaces Django's blank 405. A form's address stays in the address bar, so people do open it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.method != "GET" or not isinstance(response, HttpResponseNotAllowed):
            return response
        page = errors.needs_form(request)
        page["Allow"] = response["Allow"]
        return page

    return middleware


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", _policy())
        return response

    return middleware


def _policy() -> str:
    directives = (
        "default-src 'self'",
        "script-src 'self'",
        "style-src 'self' 'unsafe-inline'",  # plotly styles what it draws
        "img-src 'self' data: blob:",
        f"form-action 'self' {web_root()}",  # the App's manifest
        "base-uri 'none'",
        "object-src 'none'",
        "frame-ancestors 'none'",
    )
    return "; ".join(directives)
