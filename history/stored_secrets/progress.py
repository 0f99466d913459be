"""Goes through the tables in batches, and records how far it has come.

Rows are read outside any transaction, and only the few that hold a secret are written. Every step may be
repeated, so the work may stop anywhere, and two processes may do it at once.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from history.models import PendingRedaction
from history.stored_secrets import failures, names, texts


@dataclass(frozen=True)
class Step:
    model: str  # by label, since some belong to packages that we may not import
    redact: Callable[[QuerySet[Any]], None]
    rows_at_once: int = 2000
    newest_first: bool = False


def _columns(model: str, *columns: str) -> Step:
    return Step(model, partial(texts.redact_columns, columns=columns))


STEPS = (
    # Names come first, so that new reports soon find their tests, and because fingerprints may hold them.
    Step("history.Test", names.redact_tests, rows_at_once=500),
    Step("history.Variant", names.redact_variants),
    # People mostly look at the newest failures.
    Step("history.Failure", failures.redact_failures, rows_at_once=200, newest_first=True),
    Step("history.Fingerprint", failures.redact_fingerprints),
    _columns("history.Cluster", "title", "name"),
    Step("history.Job", names.redact_jobs),
    Step("history.Attempt", names.redact_missing_jobs),
    _columns("history.Report", "name", "error"),
    _columns("history.TriageAction", "summary", "before"),
    _columns("history.AutomationEvent", "reason"),
    _columns("history.StoredHints", "content"),
    _columns("history.OutboxItem", "error"),
    _columns("ingest.InboxItem", "error"),
    _columns("ingest.RefusedFile", "name", "reason"),
    _columns("ingest.Connection", "problem"),
    Step("bot.Publication", partial(texts.redact_columns, columns=["text"]), rows_at_once=200),
    # Last, so that a new comment is made of redacted text only.
    Step("history.PullRequest", texts.update_comments, rows_at_once=200),
)


def is_pending() -> bool:
    return PendingRedaction.objects.exists()


def redact_stored_text(seconds: float = math.inf) -> None:
    """Go on with a pending redaction, until it is finished or the time is up."""
    deadline = time.monotonic() + seconds
    while True:
        progress = PendingRedaction.objects.first()
        if progress is None:
            return
        _redact_next_batch(progress)
        if time.monotonic() >= deadline:
            return


def _redact_next_batch(progress: PendingRedaction) -> None:
    # If another process has moved on meanwhile, this matches nothing.
    unchanged = PendingRedaction.objects.filter(pk=progress.pk, step=progress.step, last_id=progress.last_id)
    if progress.step >= len(STEPS):
        unchanged.delete()
        return

    step = STEPS[progress.step]
    table = apps.get_model(step.model)._base_manager.order_by("pk")
    remaining = table.reverse() if step.newest_first else table
    if progress.last_id is not None:
        if step.newest_first:
            remaining = remaining.filter(pk__lt=progress.last_id)
        else:
            remaining = remaining.filter(pk__gt=progress.last_id)

    ids = list(remaining.values_list("pk", flat=True)[: step.rows_at_once])
    if ids:
        step.redact(table.filter(pk__range=(min(ids), max(ids))))
    if len(ids) == step.rows_at_once:
        unchanged.update(last_id=ids[-1])
    else:
        unchanged.update(step=progress.step + 1, last_id=None)
