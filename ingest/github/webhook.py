"""GitHub's webhook. A delivery only says what to go and read, so a repeated or late one changes nothing."""

import hashlib
import hmac
import json
import logging
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from analysis.limits import MB, WEBHOOK_BYTES
from analysis.redaction import redact_start
from github_api import vault
from github_api.auth import stored_app
from github_api.client import Json
from github_api.errors import BadCredential
from github_api.models import Connection
from history.commands import full_name_in
from history.models import Repository
from ingest.github import installations, listing, merge_queue, work
from ingest.github.handlers import AUTO_ADD, PULL, REPOSITORY
from ingest.inbox import inbox

logger = logging.getLogger(__name__)


class Reply(NamedTuple):
    status: HTTPStatus
    message: str  # GitHub shows it beside the delivery


STORED = Reply(HTTPStatus.ACCEPTED, "Stored.")
IGNORED = Reply(HTTPStatus.OK, "Nothing to do.")
MALFORMED = Reply(HTTPStatus.BAD_REQUEST, "The body is not this event as GitHub sends it.")
NO_SECRET = Reply(
    HTTPStatus.FORBIDDEN, "No webhook secret is set here: set GITHUB_WEBHOOK_SECRET and restart."
)
BAD_SIGNATURE = Reply(
    HTTPStatus.FORBIDDEN, "The signature is missing or wrong: the webhook's secret must be ours."
)
NOT_ADDED = Reply(
    HTTPStatus.NOT_FOUND, "This repository hasn't been added here: add it with `flakeboard sync`."
)

LONGEST_HEADER = 50
_INSTALLATION_EVENTS = ("installation", "installation_repositories", "installation_target")
_REPOSITORY_EVENTS = ("workflow_run", "workflow_job", "pull_request", "repository")
_PULL_ACTIONS = ("opened", "reopened", "synchronize", "edited", "closed")
_QUEUE_ACTIONS = ("enqueued", "dequeued")


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    reply = _handle_delivery(request)
    if reply.status >= HTTPStatus.BAD_REQUEST:
        # Anyone can send these headers, so we log only their start.
        fields = {
            "status": reply.status.value,
            "reason": reply.message,
            "event": redact_start(request.headers.get("X-GitHub-Event", ""), LONGEST_HEADER),
            "delivery": redact_start(request.headers.get("X-GitHub-Delivery", ""), LONGEST_HEADER),
        }
        logger.warning("A webhook was refused", extra=fields)
    return HttpResponse(f"{reply.message}\n", status=reply.status, content_type="text/plain")


def _handle_delivery(request: HttpRequest) -> Reply:
    secrets = _webhook_secrets()
    if not secrets:
        return NO_SECRET
    # Read as a stream, since Django's own limit on a body is far below GitHub's.
    body = request.read(WEBHOOK_BYTES + 1)
    if len(body) > WEBHOOK_BYTES:
        return Reply(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit for a delivery is {WEBHOOK_BYTES // MB} MB."
        )
    if not _is_signed(body, request.headers.get("X-Hub-Signature-256", ""), secrets):
        return BAD_SIGNATURE
    try:
        return _queue_work(request.headers.get("X-GitHub-Event", ""), _parse_body(body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        # The body was signed, so the fault may be ours.
        logger.exception("A signed webhook couldn't be handled")
        return MALFORMED


def _webhook_secrets() -> list[str]:
    """Return the secrets that a delivery may be signed with: the setting's, and the App's."""
    secrets = []
    if settings.GITHUB_WEBHOOK_SECRET:
        secrets.append(settings.GITHUB_WEBHOOK_SECRET)
    app = stored_app()
    if app and app.sealed_webhook_secret:
        with suppress(BadCredential):
            secrets.append(vault.unseal(app.sealed_webhook_secret))
    return secrets


def _is_signed(body: bytes, signature: str, secrets: list[str]) -> bool:
    for secret in secrets:
        expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        if hmac.compare_digest(expected.encode(), signature.encode()):
            return True
    return False


def _parse_body(body: bytes) -> Any:
    """Return the payload. By default GitHub sends a form, with the JSON in its `payload` field."""
    if body.lstrip().startswith(b"{"):
        return json.loads(body)
    form = parse_qs(body.decode(), max_num_fields=10)
    return json.loads(form["payload"][0])


@transaction.atomic
def _queue_work(event: str, payload: Json) -> Reply:
    if event in _INSTALLATION_EVENTS:
        installations.queue_update()
        return STORED
    is_repository_ping = event == "ping" and payload.get("repository")
    if event not in _REPOSITORY_EVENTS and not is_repository_ping:
        return IGNORED

    github_id = _checked_id(payload["repository"]["id"])
    repository = Repository.objects.filter(github_id=github_id, connection__isnull=False).first()
    if repository is None:
        return _queue_unknown_repository(event, payload)
    Connection.objects.filter(repository=repository).update(webhook_at=timezone.now())

    run_id = _run_id(event, payload)
    if run_id:
        listing.queue_live_run(repository, run_id)
    elif event == "pull_request" and payload["action"] in _PULL_ACTIONS:
        number = _checked_id(payload["pull_request"]["number"])
        work.put(PULL, repository, number, {"number": number})
    elif event == "pull_request" and payload["action"] in _QUEUE_ACTIONS:
        number = _checked_id(payload["pull_request"]["number"])
        merge_queue.queue_update(repository, number, payload.get("reason") or "")
    elif event == "repository":
        work.put(REPOSITORY, repository)
    else:
        return IGNORED
    return STORED


def _queue_unknown_repository(event: str, payload: Json) -> Reply:
    """A repository that our App is installed on is added by its first run. Any other is refused."""
    full_name = full_name_in(payload["repository"]["full_name"])
    if not (full_name and payload.get("installation") and stored_app()):
        return NOT_ADDED
    run_id = _run_id(event, payload)
    if not run_id:
        return IGNORED
    inbox.put(AUTO_ADD, str(run_id), None, {"full_name": full_name, "run": run_id})
    return STORED


def _run_id(event: str, payload: Json) -> int | None:
    """Return the id of the run that this event gives us reason to read, if any."""
    if event == "workflow_run":
        return _checked_id(payload["workflow_run"]["id"])
    if event == "workflow_job" and payload["action"] == "completed":
        return _checked_id(payload["workflow_job"]["run_id"])
    return None


def _checked_id(value: object) -> int:
    """Return the value if it is an id that fits our columns, and raise ValueError otherwise."""
    if type(value) is not int or not 0 < value < 2**63:
        raise ValueError(value)
    return value
