"""Actions that set one field of a test or a cluster. An empty value clears it."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction

from history.branch_commits import load_branch_commits
from history.expressions import Among
from history.models import Cluster, Fingerprint, Repository, Test, TriageAction
from history.store.rows import update_changed
from history.triage.actions import (
    Kind,
    TriageError,
    clean_text,
    lock_and_refresh,
    queue_comment_updates,
    queue_new_verdicts,
    record_action,
)

LONGEST_NAME = 200
LONGEST_NOTE = 10_000
LONGEST_URL = 2000
# 1a2b3c4, or https://github.com/acme/shop/commit/1a2b3c4
_SHA = re.compile(r"(?:https?://\S{1,500}/commits?/)?([0-9a-f]{4,64})")


class _WebAddressValidator(URLValidator):
    """Also accepts a host with no dot, as trackers inside a company have. Django's own doesn't."""

    schemes = ["http", "https"]
    regex = r"^https?://[^\s/?#@\\]+(?:[/?#]\S*)?\Z"


def rename(cluster: Cluster, name: str, *, by: str) -> TriageAction:
    name = " ".join(clean_text(name, "name", LONGEST_NAME).split())
    if not name:
        return _set_field(cluster, Kind.NAME, "", "Removed its name", by)
    return _set_field(cluster, Kind.NAME, name, f"Renamed it to “{name}”", by)


def set_note(subject: Test | Cluster, note: str, *, by: str) -> TriageAction:
    note = clean_text(note, "note", LONGEST_NOTE)
    if not note:
        return _set_field(subject, Kind.NOTE, "", "Removed the note", by)
    return _set_field(subject, Kind.NOTE, note, "Wrote a note", by)


def link_issue(subject: Test | Cluster, url: str, *, by: str) -> TriageAction:
    url = clean_text(url, "address", LONGEST_URL)
    if not url:
        return _set_field(subject, Kind.ISSUE_URL, "", "Unlinked the issue", by)
    try:
        _WebAddressValidator()(url)
    except ValidationError:
        message = "An issue's address must be a web address, starting with http:// or https://."
        raise TriageError(message) from None
    return _set_field(subject, Kind.ISSUE_URL, url, f"Linked {url}", by)


def name_fix(subject: Test | Cluster, commit: str, *, by: str) -> TriageAction:
    """Record the commit that fixed it. `commit` is a SHA, the start of one, or the commit's URL."""
    commit = commit.strip().lower()
    if not commit:
        return _set_field(subject, Kind.FIX_SHA, "", "Withdrew the fix", by)
    sha = _full_sha(subject.repository, commit)
    return _set_field(subject, Kind.FIX_SHA, sha, f"Named {sha[:7]} as the fix", by)


def set_never_excuse(subject: Test | Cluster, never_excuse: bool, *, by: str) -> TriageAction:
    summary = 'Marked it "never excuse"' if never_excuse else 'Lifted "never excuse"'
    return _set_field(subject, Kind.NEVER_EXCUSE, never_excuse, summary, by)


def undo_field(action: TriageAction, subject: Test | Cluster) -> None:
    if getattr(subject, action.kind) != action.before["became"]:
        raise TriageError("It has changed since, as when two clusters grow into one. Set it by hand instead.")
    _save_field(subject, Kind(action.kind), action.before["was"])
    for sha, fingerprint_ids in action.before.get("partial_fixes", {}).items():
        Fingerprint.objects.filter(Among("pk", fingerprint_ids), cluster=subject.pk).update(fix_sha=sha)


@transaction.atomic
def _set_field(
    subject: Test | Cluster, field: Kind, value: str | bool, summary: str, by: str
) -> TriageAction:
    lock_and_refresh(subject)
    old_value = getattr(subject, field)
    before: dict[str, Any] = {"was": old_value, "became": value}
    if field is Kind.FIX_SHA and isinstance(subject, Cluster):
        # What a person says of the whole cluster replaces the fixes of its parts.
        before["partial_fixes"] = subject.partial_fixes()
        subject.fingerprints.exclude(fix_sha="").update(fix_sha="")
    if old_value == value and not before.get("partial_fixes"):
        raise TriageError("That would change nothing.")
    _save_field(subject, field, value)
    return record_action(subject, field, summary, by, **before)


def _save_field(subject: Test | Cluster, field: Kind, value: str | bool) -> None:
    update_changed(subject, **{field.value: value})
    if field in (Kind.FIX_SHA, Kind.NEVER_EXCUSE):
        queue_new_verdicts(subject)
    if field is not Kind.NOTE:  # comments don't show notes
        queue_comment_updates(subject)


def _full_sha(repository: Repository, commit: str) -> str:
    """Return the SHA of the one commit on a tracked branch that the text stands for."""
    match = _SHA.fullmatch(commit)
    if not match:
        raise TriageError("Give the commit as its SHA, or at least the first four characters of it.")
    prefix = match[1]
    shas = set()
    for branch_commits in load_branch_commits(repository).values():
        for branch_commit in branch_commits:
            if branch_commit.sha.startswith(prefix):
                shas.add(branch_commit.sha)
    if len(shas) > 1:
        raise TriageError(f"{len(shas)} commits start with {prefix}: give more of the SHA.")
    if not shas:
        raise TriageError(
            f"We know no commit {prefix[:12]} on {repository.default_branch} or another tracked branch. "
            "For a pull request, give the commit that merged it, once that has been synced."
        )
    return shas.pop()
