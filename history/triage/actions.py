"""The steps that all triage actions share. An action's subject is the test or cluster that it is about."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from django.db.models import Model, QuerySet

from history import outbox
from history.models import Cluster, Failure, PendingUpdate, Test, TriageAction
from history.store.rows import lock_repository, update_changed

# The fields of `Triaged`, which tests and clusters both have.
TRIAGE_FIELDS = ("note", "issue_url", "fix_sha", "never_excuse")


class TriageError(Exception):
    """The action was refused, and nothing was changed. The message is for the user."""


class Kind(StrEnum):
    """The values of `TriageAction.kind`. An action that sets one field is named after that field."""

    NAME = "name"
    NOTE = "note"
    ISSUE_URL = "issue_url"
    FIX_SHA = "fix_sha"
    NEVER_EXCUSE = "never_excuse"
    MERGE = "merge"
    SPLIT = "split"
    JOIN = "join"
    KEEP_APART = "keep_apart"
    QUARANTINE = "quarantine"
    RELEASE = "release"


def lock_and_refresh(subject: Test | Cluster) -> None:
    """Lock the repository and reload the subject.

    Raises TriageError if it has been merged or joined since the person's page was loaded.
    """
    lock_repository(subject.repository_id)
    subject.refresh_from_db()
    if isinstance(subject, Cluster) and subject.merged_into_id:
        raise TriageError(f"Cluster {subject.pk} has been merged into cluster {subject.merged_into_id}.")
    if isinstance(subject, Test) and subject.joined_to:
        raise TriageError(f"{subject.name} has been joined to {subject.joined_to.name}.")


def record_action(subject: Test | Cluster, kind: Kind, summary: str, by: str, **before: Any) -> TriageAction:
    """Store the action. `before` is whatever undoing it will need."""
    action = TriageAction(
        repository_id=subject.repository_id, kind=kind, summary=summary, before=before, by=by
    )
    if isinstance(subject, Test):
        action.test = subject
    else:
        action.cluster = subject
    action.save()
    return action


def field_values(row: Model, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def restore_fields(subject: Test | Cluster, before: dict[str, Any], after: dict[str, Any]) -> None:
    """Give fields the values that they had before an action. One that has changed since keeps its value."""
    restored = {}
    for name, value in before.items():
        if getattr(subject, name) == after[name]:
            restored[name] = value
    update_changed(subject, **restored)


def clean_text(text: str, label: str, longest: int) -> str:
    """Return what a person typed, ready to store. `label` names it in the error if it is too long."""
    # PostgreSQL stores no NUL, and browsers send line ends as CRLF.
    text = text.replace("\0", "").replace("\r\n", "\n").strip()
    if len(text) > longest:
        raise TriageError(f"The {label} has {len(text):,} characters; the most is {longest:,}.")
    return text


def failures_of(subject: Test | Cluster) -> QuerySet[Failure]:
    if isinstance(subject, Cluster):
        return Failure.objects.counted().filter(fingerprint__cluster=subject)
    return Failure.objects.counted().filter(test__in=subject.all_ids())


def queue_new_verdicts(subject: Test | Cluster) -> None:
    """Have all of the subject's failures judged again when the repository is next summarised."""
    test_ids: Iterable[int | None] = [subject.pk]
    if isinstance(subject, Cluster):
        test_ids = failures_of(subject).values_list("test", flat=True).distinct()
    updates = []
    for test_id in test_ids:
        if test_id:
            updates.append(PendingUpdate(repository_id=subject.repository_id, test_id=test_id))
        else:
            # An update can't name the failures that have no test.
            updates.append(PendingUpdate(repository_id=subject.repository_id, is_everything=True))
    PendingUpdate.objects.add_all(updates)


def queue_comment_updates(subject: Test | Cluster) -> None:
    """Have the bot update the open pull requests in which the subject failed."""
    outbox.failures_changed(subject.repository, failures_of(subject))
