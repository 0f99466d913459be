"""What all triage shares: the record of an action, and making everything else follow it."""

from enum import StrEnum
from typing import Any

from django.db.models import Q, QuerySet

from history import outbox
from history.models import Cluster, Failure, PendingUpdate, Test, TriageAction
from history.store.rows import lock_repository

Subject = Test | Cluster


class Refused(Exception):
    """Nothing was changed. The message is for the user."""


class Kind(StrEnum):
    """Stored. Those that set one field go by its name."""

    NAME = "name"
    NOTE = "note"
    ISSUE_URL = "issue_url"
    FIX_SHA = "fix_sha"
    NEVER_EXCUSE = "never_excuse"
    MERGE = "merge"
    SPLIT = "split"
    JOIN = "join"
    QUARANTINE = "quarantine"
    RELEASE = "release"


def take(subject: Subject) -> None:
    """Wait for our turn in the repository, and see that the page the person acted on wasn't out of date."""
    lock_repository(subject.repository_id)
    subject.refresh_from_db()
    if isinstance(subject, Cluster) and subject.merged_into_id:
        raise Refused(f"Cluster {subject.pk} has been merged into cluster {subject.merged_into_id}.")
    if isinstance(subject, Test) and subject.joined_to:
        raise Refused(f"{subject.name} has been joined to {subject.joined_to.name}.")


def record(subject: Subject, kind: Kind, summary: str, by: str, **before: Any) -> TriageAction:
    return TriageAction.objects.create(
        repository_id=subject.repository_id,
        test=subject if isinstance(subject, Test) else None,
        cluster=subject if isinstance(subject, Cluster) else None,
        kind=kind,
        summary=summary,
        before=before,
        by=by,
    )


def clean_text(text: str, what: str, longest: int) -> str:
    # PostgreSQL stores no NUL, and browsers send line ends as CRLF.
    text = text.replace("\0", "").replace("\r\n", "\n").strip()
    if len(text) > longest:
        raise Refused(f"The {what} has {len(text):,} characters; the most is {longest:,}.")
    return text


def failures_of(subject: Subject) -> QuerySet[Failure]:
    if isinstance(subject, Cluster):
        return Failure.objects.counted().filter(fingerprint__cluster=subject)
    return Failure.objects.counted().filter(
        test__in=Test.objects.filter(Q(pk=subject.pk) | Q(joined_to=subject))
    )


def rejudge(subject: Subject) -> None:
    tests = (
        {subject.pk}
        if isinstance(subject, Test)
        else set(failures_of(subject).values_list("test", flat=True).distinct())
    )
    # No mark names the failures that have no test.
    updates = []
    for pk in tests:
        updates.append(PendingUpdate(repository_id=subject.repository_id, test_id=pk, is_everything=not pk))
    PendingUpdate.objects.add_all(updates)


def tell_pulls(subject: Subject) -> None:
    outbox.failures_changed(subject.repository, failures_of(subject))
