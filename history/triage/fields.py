"""Actions that set one thing about a test or a cluster. An empty value clears it."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction

from history.branch_commits import load_branch_commits
from history.models import Cluster, Repository, TriageAction
from history.store.rows import update_changed
from history.triage.records import Kind, Refused, Subject, clean_text, record, rejudge, take, tell_pulls

LONGEST_NAME = 200
LONGEST_NOTE = 10_000
LONGEST_URL = 2000
_SHA = re.compile(r"(?:https?://\S{1,500}/commits?/)?([0-9a-f]{4,64})")


class _WebAddress(URLValidator):
    """Django's own refuses a host with no dot, as trackers inside a company have."""

    schemes = ["http", "https"]
    regex = r"^https?://[^\s/?#@\\]+(?:[/?#]\S*)?\Z"


def rename(cluster: Cluster, name: str, *, by: str) -> TriageAction:
    name = " ".join(clean_text(name, "name", LONGEST_NAME).split())
    return _set(cluster, Kind.NAME, name, f"Renamed it to “{name}”" if name else "Removed its name", by)


def set_note(subject: Subject, note: str, *, by: str) -> TriageAction:
    note = clean_text(note, "note", LONGEST_NOTE)
    return _set(subject, Kind.NOTE, note, "Wrote a note" if note else "Removed the note", by)


def link_issue(subject: Subject, url: str, *, by: str) -> TriageAction:
    if url := clean_text(url, "address", LONGEST_URL):
        try:
            _WebAddress()(url)
        except ValidationError:
            raise Refused(
                "An issue's address must be a web address, starting with http:// or https://."
            ) from None
    return _set(subject, Kind.ISSUE_URL, url, f"Linked {url}" if url else "Unlinked the issue", by)


def name_fix(subject: Subject, commit: str, *, by: str) -> TriageAction:
    """`commit` is a SHA, its start, or its page's URL."""
    sha = _resolve(subject.repository, commit.strip().lower()) if commit.strip() else ""
    return _set(subject, Kind.FIX_SHA, sha, f"Named {sha[:7]} as the fix" if sha else "Withdrew the fix", by)


def set_never_excuse(subject: Subject, never_excuse: bool, *, by: str) -> TriageAction:
    summary = 'Marked it "never excuse"' if never_excuse else 'Lifted "never excuse"'
    return _set(subject, Kind.NEVER_EXCUSE, never_excuse, summary, by)


def undo_field(action: TriageAction, subject: Subject) -> None:
    if getattr(subject, action.kind) != action.before["became"]:
        raise Refused("It has changed since, as when two clusters grow into one. Set it by hand instead.")
    _write(subject, Kind(action.kind), action.before["was"])


@transaction.atomic
def _set(subject: Subject, field: Kind, value: str | bool, summary: str, by: str) -> TriageAction:
    take(subject)
    was = getattr(subject, field)
    if was == value:
        raise Refused("That would change nothing.")
    _write(subject, field, value)
    return record(subject, field, summary, by, was=was, became=value)


def _write(subject: Subject, field: Kind, value: str | bool) -> None:
    update_changed(subject, **{field.value: value})
    if field in (Kind.FIX_SHA, Kind.NEVER_EXCUSE):
        rejudge(subject)
    if field is not Kind.NOTE:
        tell_pulls(subject)


def _resolve(repository: Repository, commit: str) -> str:
    match = _SHA.fullmatch(commit)
    if not match:
        raise Refused("Give the commit as its SHA, or at least the first four characters of it.")
    lines = load_branch_commits(repository).values()
    found = {each.sha for line in lines for each in line if each.sha.startswith(match[1])}
    if len(found) > 1:
        raise Refused(f"{len(found)} commits start with {match[1]}: give more of the SHA.")
    if not found:
        raise Refused(
            f"We know no commit {match[1][:12]} on {repository.default_branch} or another tracked branch. "
            "For a pull request, give the commit that merged it, once that has been synced."
        )
    return found.pop()
