"""Pull requests, tracked branches and their lines of commits."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from history.models import Commit, PendingUpdate, PullRequest, Repository, Run
from history.store.rows import lock, revise

# Other events, such as workflow_run, borrow the default branch's name whatever they test.
TRACKED_EVENTS = ("push", "schedule", "workflow_dispatch")
_TICK = timedelta(milliseconds=1)


class CommitFacts(NamedTuple):
    sha: str
    parent_sha: str  # the first parent
    committed_at: datetime
    title: str = ""
    author: str = ""


def tracked_branches(repository: Repository) -> set[str]:
    """The default branch, and any that pull requests target."""
    targets = repository.pulls.exclude(base_branch="").values_list("base_branch", flat=True).distinct()
    return {repository.default_branch, *targets}


def may_be_tracked(event: str, is_fork: bool) -> bool:
    """Such a run is tracked if its branch is."""
    return not is_fork and event in TRACKED_EVENTS


def is_tracked(run: Run) -> bool:
    if not may_be_tracked(run.event, run.is_fork):
        return False
    return run.branch == run.repository.default_branch or run.branch in tracked_branches(run.repository)


@transaction.atomic
def retrack(repository: Repository) -> None:
    """Call it when the tracked branches may have changed."""
    on_branches = repository.runs.filter(is_fork=False, event__in=TRACKED_EVENTS)
    branches = tracked_branches(repository)
    gained = on_branches.filter(is_tracked=False, branch__in=branches).update(is_tracked=True)
    lost = on_branches.filter(is_tracked=True).exclude(branch__in=branches).update(is_tracked=False)
    if gained or lost:
        PendingUpdate.objects.create(repository=repository, is_everything=True)


def notice_master(run: Run) -> None:
    """Until GitHub or an admin tells us, `main` is a guess, which the first run of `master` corrects."""
    repository = run.repository
    if run.branch != "master" or run.pull_id or repository.github_id or repository.default_branch != "main":
        return
    if not repository.runs.filter(branch="main", pull=None).exists():
        with transaction.atomic():
            revise(repository, default_branch="master")
            retrack(repository)
        run.refresh_from_db(fields=["is_tracked"])


@transaction.atomic
def record_pull(repository: Repository, number: int, **fields: Any) -> PullRequest:
    """`fields` are `PullRequest`'s. Those with an older `updated_at` than we have are ignored."""
    pull, _ = PullRequest.objects.select_for_update(no_key=True).get_or_create(
        repository=repository, number=number
    )
    pull.repository = repository
    if pull.updated_at and (not fields.get("updated_at") or fields["updated_at"] < pull.updated_at):
        return pull
    is_new_target = fields.get("base_branch", "") not in ("", pull.base_branch, repository.default_branch)
    changed = revise(pull, **fields)
    if is_new_target:
        retrack(repository)
    if changed & {"merged_at", "merge_sha", "base_branch"}:
        PendingUpdate.objects.add_all(
            [PendingUpdate(repository=repository, run=run, since=run.created_at) for run in pull.runs.all()]
        )
        if pull.merged_at:
            PendingUpdate.objects.create(repository=repository, since=pull.merged_at)
    return pull


@transaction.atomic
def record_commits(repository: Repository, branch: str, tip: str, commits: Iterable[CommitFacts]) -> None:
    """Store the first-parent line under `tip`, from these commits and those we have. Others are dropped."""
    lock(repository.pk)
    stored = {commit.sha: commit for commit in Commit.objects.filter(repository=repository, branch=branch)}
    known = {
        each.sha: Commit(repository=repository, branch=branch, **each._asdict()) for each in commits
    } | stored
    line = []
    while commit := known.pop(tip, None):
        line.append(commit)
        tip = commit.parent_sha
    moved, floor, now = [], None, timezone.now()
    for commit in reversed(line):
        own_date = commit.landed_at if commit.pk else min(commit.committed_at, now)
        floor = max(own_date, floor + _TICK) if floor else own_date
        if not commit.pk or floor != commit.landed_at:
            commit.landed_at = floor
            moved.append(commit)
    if moved:
        Commit.objects.bulk_update([each for each in moved if each.pk], ["landed_at"], batch_size=200)
        Commit.objects.bulk_create([each for each in moved if not each.pk], batch_size=500)
        PendingUpdate.objects.create(repository=repository, since=min(each.committed_at for each in moved))
