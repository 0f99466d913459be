from collections.abc import Callable

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from github_api.credentials import web_root

Handler = Callable[[HttpRequest], HttpResponse]


def health_check(get_response: Handler) -> Handler:
    """Answers /healthz before the host and scheme are checked, since probes ask by IP and without TLS."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info != "/healthz":
            return get_response(request)
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
        except Error:
            return HttpResponse("The database doesn't answer.\n", "text/plain", status=503)
        return HttpResponse("ok\n", "text/plain")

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
