"""GitHub's webhook. A delivery only says what to go and read, so a repeated or late one changes nothing."""

import hashlib
import hmac
import json
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qs

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from analysis.limits import MB, WEBHOOK_BYTES
from github_api import vault
from github_api.auth import stored_app
from github_api.client import Json
from github_api.errors import BadCredential
from github_api.models import Connection
from history.commands import full_name_in
from history.models import Repository
from ingest.github import installations, listing, work
from ingest.github.handlers import NEWCOMER, PULL, REPOSITORY
from ingest.inbox import inbox

Answer = tuple[HTTPStatus, str]

STORED = HTTPStatus.ACCEPTED, "Stored."
IGNORED = HTTPStatus.OK, "Nothing to do."
_INSTALLATION_EVENTS = ("installation", "installation_repositories", "installation_target")
_REPOSITORY_EVENTS = ("workflow_run", "workflow_job", "pull_request", "repository")
_PULL_ACTIONS = ("opened", "reopened", "synchronize", "edited", "closed")


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    status, message = _answer(request)
    return HttpResponse(f"{message}\n", status=status, content_type="text/plain")


def _answer(request: HttpRequest) -> Answer:
    """GitHub shows these words beside each delivery."""
    if not (secrets := _secrets()):
        return HTTPStatus.FORBIDDEN, "No webhook secret is set here: set GITHUB_WEBHOOK_SECRET and restart."
    # Read as a stream, since Django's own limit on a body is far below GitHub's.
    body = request.read(WEBHOOK_BYTES + 1)
    if len(body) > WEBHOOK_BYTES:
        return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit for a delivery is {WEBHOOK_BYTES // MB} MB."
    if not _is_signed(body, request.headers.get("X-Hub-Signature-256", ""), secrets):
        return HTTPStatus.FORBIDDEN, "The signature is missing or wrong: the webhook's secret must be ours."
    try:
        is_json = body.lstrip().startswith(b"{")
        payload = json.loads(body if is_json else parse_qs(body.decode(), max_num_fields=10)["payload"][0])
        return _accept(request.headers.get("X-GitHub-Event", ""), payload)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return HTTPStatus.BAD_REQUEST, "The body is not this event as GitHub sends it."


def _secrets() -> list[str]:
    found = [settings.GITHUB_WEBHOOK_SECRET]
    if (app := stored_app()) and app.sealed_webhook_secret:
        with suppress(BadCredential):
            found.append(vault.unseal(app.sealed_webhook_secret))
    return [secret for secret in found if secret]


def _is_signed(body: bytes, signature: str, secrets: list[str]) -> bool:
    expected = (f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}" for secret in secrets)
    return any(hmac.compare_digest(each.encode(), signature.encode()) for each in expected)


@transaction.atomic
def _accept(event: str, payload: Json) -> Answer:
    if event in _INSTALLATION_EVENTS:
        installations.changed()
        return STORED
    if event not in _REPOSITORY_EVENTS and not (event == "ping" and payload.get("repository")):
        return IGNORED
    github_id = _id(payload["repository"]["id"])
    repository = Repository.objects.filter(github_id=github_id, connection__isnull=False).first()
    if repository is None:
        return _accept_newcomer(event, payload)
    Connection.objects.filter(repository=repository).update(webhook_at=timezone.now())
    if run_id := _run_id(event, payload):
        listing.put_live(repository, run_id)
    elif event == "pull_request" and payload["action"] in _PULL_ACTIONS:
        number = _id(payload["pull_request"]["number"])
        work.put(PULL, repository, number, {"number": number})
    elif event == "repository":
        work.put(REPOSITORY, repository)
    else:
        return IGNORED
    return STORED


def _accept_newcomer(event: str, payload: Json) -> Answer:
    full_name = full_name_in(payload["repository"]["full_name"])
    if not (full_name and payload.get("installation") and stored_app()):
        return HTTPStatus.NOT_FOUND, "This repository hasn't been added here: add it with `flakeboard sync`."
    if not (run_id := _run_id(event, payload)):
        return IGNORED
    inbox.put(NEWCOMER, str(run_id), None, {"full_name": full_name, "run": run_id})
    return STORED


def _run_id(event: str, payload: Json) -> int | None:
    if event == "workflow_run":
        return _id(payload["workflow_run"]["id"])
    if event == "workflow_job" and payload["action"] == "completed":
        return _id(payload["workflow_job"]["run_id"])
    return None


def _id(value: object) -> int:
    if type(value) is not int or not 0 < value < 2**63:
        raise ValueError(value)
    return value
