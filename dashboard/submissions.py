"""Carries out a form once, however often a double click or a reload sends it.

Django masks the CSRF token afresh for every page. So two requests with the same token, path and values
are one form of one page, sent twice. The second waits for the first, and gets a copy of its response.

A response may hold a new API token or a session cookie. It is therefore encrypted with a key that is
made from the request, which we don't store: not even the database and the secret key together open it.
"""

import base64
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import timedelta
from http.cookies import SimpleCookie
from typing import Any, Self

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac

from dashboard import errors, unsent_forms
from dashboard.models import FormSubmission

# Short, because someone who goes back and presses the same button later means it.
REPLAY_REDIRECT_FOR = timedelta(seconds=10)
REPLAY_SECRET_FOR = timedelta(minutes=5)
# A submission that has no response by then died with its process.
ABANDONED_AFTER = timedelta(minutes=10)
LONGEST_WAIT_SECONDS = 60
POLL_SECONDS = 0.1
# These take a POST only because their input is long. They shouldn't wait for the write lock.
READ_ONLY_ROUTES = {"lookup"}


def shown_once(response: HttpResponse, page_url: str) -> HttpResponse:
    """Mark the response to a form as one that shows a new secret, so that reloading it makes no other.

    For some minutes a reload shows the same response. After that it leads to `page_url`.
    """
    add_never_cache_headers(response)
    response.page_url = page_url  # type: ignore[attr-defined]
    return response


class SubmitOnceMiddleware:
    """Stands outside the session, CSRF and message middleware, so that it sees the cookies that they set."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        submission = getattr(request, "form_submission", None)
        if submission:
            _finish(submission, request, response)
        stored = getattr(request, "stored_response", None)
        if stored:
            # Last of all: the session middleware deletes the cookie of a session that the first one replaced.
            response.cookies = SimpleCookie()
            for cookie in stored.cookies:
                response.cookies.load(cookie)
        return response

    def process_view(self, request: HttpRequest, view: object, *_: Any) -> HttpResponse | None:
        """Answer a repeated submission. Return None for any other request, so that its view runs."""
        if not _is_form_of_a_page(request, view):
            return None
        _delete_expired()
        key = _digest(request, "key").hex()
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while time.monotonic() < deadline:
            submission, is_first = FormSubmission.objects.get_or_create(
                key=key, defaults={"expires_at": timezone.now() + ABANDONED_AFTER}
            )
            if is_first:
                request.form_submission = submission  # type: ignore[attr-defined]
                unsent_forms.forget_if_resent(request)
                return None
            if submission.finished_at:
                return _answer_again(submission, request)
            time.sleep(POLL_SECONDS)
        return errors.still_working(request)


@dataclass(frozen=True)
class StoredResponse:
    status: int
    headers: dict[str, str]
    cookies: list[str]  # each as in a Set-Cookie header
    text: str
    # The browser, without and with those cookies: a second click may come before or after they arrive.
    browsers: list[str]

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponse) -> Self:
        new_cookies = {name: cookie.value for name, cookie in response.cookies.items()}
        return cls(
            status=response.status_code,
            headers=dict(response.headers),
            cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            text=response.text,
            browsers=[_browser(request.COOKIES), _browser(request.COOKIES | new_cookies)],
        )


def _is_form_of_a_page(request: HttpRequest, view: object) -> bool:
    # The API and the webhook are exempt from the CSRF check. They read their bodies themselves.
    if request.method != "POST" or getattr(view, "csrf_exempt", False):
        return False
    if request.resolver_match and request.resolver_match.url_name in READ_ONLY_ROUTES:
        return False
    # A script may send the cookie's value, which is shorter, and the same for every page.
    return bool(len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH)


def _finish(submission: FormSubmission, request: HttpRequest, response: HttpResponse) -> None:
    """Store the response for a repeat to find, if the form did anything."""
    now = timezone.now()
    row = FormSubmission.objects.filter(pk=submission.pk)
    page_url = getattr(response, "page_url", "")
    if page_url:
        expires_at = now + timedelta(seconds=settings.SESSION_COOKIE_AGE)
    elif isinstance(response, HttpResponseRedirect):
        expires_at = now + REPLAY_REDIRECT_FOR
    else:
        row.delete()  # it was refused, so it may be tried again
        return
    stored = json.dumps(asdict(StoredResponse.of(request, response)))
    sealed = _fernet(request).encrypt(stored.encode()).decode()
    row.update(finished_at=now, sealed_response=sealed, page_url=page_url, expires_at=expires_at)


def _answer_again(submission: FormSubmission, request: HttpRequest) -> HttpResponse | None:
    """Return the answer to a repeat, or None if another browser sent it: that gets the usual checks."""
    if not submission.sealed_response:
        messages.info(request, "You sent this form before, so nothing new was made. A secret is shown once.")
        return redirect(submission.page_url)
    stored = StoredResponse(**json.loads(_fernet(request).decrypt(submission.sealed_response)))
    if _browser(request.COOKIES) not in stored.browsers:
        return None
    request.stored_response = stored  # type: ignore[attr-defined]
    return HttpResponse(stored.text, status=stored.status, headers=stored.headers)


def _delete_expired() -> None:
    now = timezone.now()
    FormSubmission.objects.filter(expires_at__lte=now).delete()
    shown_long_ago = FormSubmission.objects.filter(finished_at__lte=now - REPLAY_SECRET_FOR)
    shown_long_ago.exclude(sealed_response="").update(sealed_response="")


def _browser(cookies: dict[str, str]) -> str:
    """Return the cookies that tell one browser, and one sign-in there, from another."""
    return f"{cookies.get(settings.CSRF_COOKIE_NAME, '')} {cookies.get(settings.SESSION_COOKIE_NAME, '')}"


def _fernet(request: HttpRequest) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(_digest(request, "encryption")))


def _digest(request: HttpRequest, purpose: str) -> bytes:
    """Return a hash of all that was submitted. That for one purpose says nothing of that for another."""
    files = []
    for field in request.FILES:
        for file in request.FILES.getlist(field):
            files.append((field, file.name, file.size))
    submitted = json.dumps([request.get_full_path(), list(request.POST.lists()), files])
    return salted_hmac(f"{__name__}.{purpose}", submitted, algorithm="sha256").digest()
