"""Redacts stored text from which nothing else is derived, and has posted comments edited."""

from collections.abc import Sequence
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from analysis.redaction import REDACTED, redact
from history import outbox
from history.models import Failure, PullRequest


def redact_json(value: Any) -> Any:
    """Return a text, or a JSON value with every text in it, redacted."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    if isinstance(value, dict):
        return {key: redact_json(item) for key, item in value.items()}
    return value


def redact_columns(rows: QuerySet[Any], columns: Sequence[str]) -> None:
    for row in list(rows.values("pk", *columns)):
        for column in columns:
            redacted = redact_json(row[column])
            if redacted != row[column]:
                rows.filter(pk=row["pk"]).update(**{column: redacted})


def update_comments(pulls: QuerySet[PullRequest]) -> None:
    """Ask the bot to write its comment again on the open pull requests where it may have shown a secret."""
    publications = apps.get_model("bot.Publication")._base_manager
    for pull in pulls.filter(closed_at=None).select_related("repository"):
        published = publications.filter(pull=pull)
        if not published.exists():
            continue
        # A comment shortens what it quotes, and no rule may recognise what that left of a secret.
        if published.filter(text__contains=REDACTED).exists() or _has_redacted_failure(pull):
            outbox.pull_outdated(pull)


def _has_redacted_failure(pull: PullRequest) -> bool:
    failures = Failure.objects.counted().filter(job__attempt__run__pull=pull).select_related("test", "job")
    for failure in failures.iterator(chunk_size=100):
        if REDACTED in f"{failure.as_read} {failure.job.name} {failure.job.failed_step}":
            return True
    return False
