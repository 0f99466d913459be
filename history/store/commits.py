"""Stores the commits of tracked branches, in order."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from history import bulk
from history.models import Commit, PendingUpdate, Repository
from history.store.branches import note_runs_moved
from history.store.rows import lock_repository

# Revert "Cache the rates", [revert] the cache, Back out 1a2b3c
REVERT_TITLE = re.compile(r"\W{0,3}(revert|back ?out|roll ?back)", re.IGNORECASE)
# A commit lands at least this long after its parent, whatever date it carries.
_LEAST_GAP = timedelta(milliseconds=1)


class CommitFacts(NamedTuple):
    sha: str
    parent_sha: str  # the first parent
    committed_at: datetime
    title: str = ""
    author: str = ""


@transaction.atomic
def record_commits(repository: Repository, branch: str, tip: str, commits: Iterable[CommitFacts]) -> None:
    """Store those of these commits that can be reached from `tip` through first parents."""
    lock_repository(repository.pk)
    by_sha = {}
    for facts in commits:
        by_sha[facts.sha] = Commit(repository=repository, branch=branch, **facts._asdict())
    for stored in Commit.objects.filter(repository=repository, branch=branch):
        by_sha[stored.sha] = stored
    changed = _set_landing_times(_first_parent_chain(tip, by_sha))
    if not changed:
        return

    new_commits = []
    stored_commits = []
    for commit in changed:
        if commit.pk:
            stored_commits.append(commit)
        else:
            commit.is_revert = bool(REVERT_TITLE.match(commit.title))
            new_commits.append(commit)
    Commit.objects.bulk_update(stored_commits, ["landed_at"], batch_size=200)
    Commit.objects.bulk_create(new_commits, batch_size=500)

    PendingUpdate.objects.create(repository=repository, since=min(commit.committed_at for commit in changed))
    for shas in bulk.batches(commit.sha for commit in changed):
        note_runs_moved(repository.runs.filter(sha__in=shas, is_tracked=True))
        note_runs_moved(repository.runs.filter(base_sha__in=shas))


def _first_parent_chain(tip: str, by_sha: dict[str, Commit]) -> list[Commit]:
    """Return the tip and its first-parent ancestors, oldest first, as far back as we have them."""
    unvisited = dict(by_sha)  # taking each commit out ends the loop even if the parents form a circle
    chain = []
    sha = tip
    while sha in unvisited:
        commit = unvisited.pop(sha)
        chain.append(commit)
        sha = commit.parent_sha
    return chain[::-1]


def _set_landing_times(chain: list[Commit]) -> list[Commit]:
    """Make `landed_at` rise along the chain. Return the commits that are new, or whose time had to move."""
    now = timezone.now()
    changed = []
    parent = None
    for commit in chain:
        landed_at = commit.landed_at if commit.pk else min(commit.committed_at, now)
        if parent:
            landed_at = max(landed_at, parent.landed_at + _LEAST_GAP)
        if not commit.pk or landed_at != commit.landed_at:
            commit.landed_at = landed_at
            changed.append(commit)
        parent = commit
    return changed
