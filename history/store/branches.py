"""Stores pull requests, and works out from them which branches are tracked."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from history.models import PendingUpdate, PullRequest, Repository, Run
from history.store.rows import lock_repository, update_changed

# Other events, such as workflow_run, borrow the default branch's name whatever they test.
TRACKED_EVENTS = ("push", "schedule", "workflow_dispatch")
# Names that teams give to branches that outlive their pull requests.
_LONG_LIVED_NAME = re.compile(
    r"main|master|trunk|dev|devel|develop|development|next|beta|canary|staging|prod|production"
    r"|(releases?|stable)(/.+|[-_]v?\d.*)?"  # stable, release/spring, release-2.1
    r"|(maintenance|support)([-_/]v?\d.*)?"  # support/1.x, but not maintenance/bump-deps
    r"|v?\d+(\.(\d+|x))+",  # 2.1, v3.x
    re.IGNORECASE,
)
# One pull request that was merged into a branch may just be the top of a stack.
MERGES_INTO_LONG_LIVED = 2
# Beyond this many runs, summarising the whole repository is simpler than finding what each one touches.
MOST_RUNS_LISTED = 200
# The fields of a pull request that decide which branches are tracked.
_BRANCH_FIELDS = {"base_branch", "head_branch", "is_fork", "opened_at", "merged_at"}


def tracked_branches(repository: Repository) -> set[str]:
    """Return the default branch, and the shared branches that pull requests target."""
    return {repository.default_branch} | shared_targets(repository.pulls.all())


def shared_targets(pulls: QuerySet[PullRequest]) -> set[str]:
    """Return the branches that these pull requests target, less those that hold one change.

    A target that has a pull request of its own, open or not, is the lower part of a stack. The exception
    is a long-lived branch, such as `develop` with a pull request into `main`.
    """
    base_branches = pulls.exclude(base_branch="").values_list("base_branch", flat=True).distinct()
    targets = set(base_branches)
    own_pulls = pulls.filter(is_fork=False, head_branch__in=base_branches)
    last_opened_at = {}
    for branch, opened_at in own_pulls.values_list("head_branch").annotate(Max("opened_at")):
        if not _LONG_LIVED_NAME.fullmatch(branch):
            last_opened_at[branch] = opened_at

    # Whatever its name, a long-lived branch first collects other changes, and is then proposed for merging.
    merged_before: Counter[str] = Counter()
    pulls_into_them = pulls.filter(base_branch__in=list(last_opened_at))
    for branch, merged_at in pulls_into_them.values_list("base_branch", "merged_at"):
        opened_at = last_opened_at[branch]
        if merged_at and opened_at and merged_at < opened_at:
            merged_before[branch] += 1
    stacked_on = {branch for branch in last_opened_at if merged_before[branch] < MERGES_INTO_LONG_LIVED}
    return targets - stacked_on


def may_be_tracked(event: str, is_fork: bool) -> bool:
    """Return whether a run like this is tracked if its branch is."""
    return not is_fork and event in TRACKED_EVENTS


def is_tracked(run: Run) -> bool:
    if not may_be_tracked(run.event, run.is_fork):
        return False
    return run.branch == run.repository.default_branch or run.branch in tracked_branches(run.repository)


@transaction.atomic
def update_tracked_runs(repository: Repository) -> None:
    """Correct `is_tracked` on the repository's runs. Call it when the tracked branches may have changed."""
    on_branches = repository.runs.filter(is_fork=False, event__in=TRACKED_EVENTS)
    branches = tracked_branches(repository)
    gained = on_branches.filter(is_tracked=False, branch__in=branches)
    lost = on_branches.filter(is_tracked=True).exclude(branch__in=branches)
    changed = list((gained | lost)[: MOST_RUNS_LISTED + 1])
    if not changed:
        return
    gained.update(is_tracked=True)
    lost.update(is_tracked=False)
    if len(changed) > MOST_RUNS_LISTED:
        PendingUpdate.objects.create(repository=repository, is_everything=True)
    else:
        _note_runs_changed(repository, changed)


def correct_default_branch(run: Run) -> None:
    """Make `master` the default branch if this run is of `master`, and `main` was only our guess."""
    repository = run.repository
    is_guess = repository.default_branch == "main" and not repository.github_id
    if not is_guess or run.branch != "master" or run.pull_id:
        return
    if not repository.runs.filter(branch="main", pull=None).exists():
        with transaction.atomic():
            update_changed(repository, default_branch="master")
            update_tracked_runs(repository)
        run.refresh_from_db(fields=["is_tracked"])


@transaction.atomic
def record_pull(repository: Repository, number: int, **fields: Any) -> PullRequest:
    """Add or update a pull request. `fields` are ignored if their `updated_at` is older than ours."""
    pull, _ = PullRequest.objects.select_for_update(no_key=True).get_or_create(
        repository=repository, number=number
    )
    pull.repository = repository
    if pull.updated_at and (not fields.get("updated_at") or fields["updated_at"] < pull.updated_at):
        return pull
    old_base = pull.base_branch
    changed = update_changed(pull, **fields)
    if changed & _BRANCH_FIELDS and pull.base_branch:
        # Two workers that store the two halves of a stack must not each miss the other's.
        lock_repository(repository.pk)
        other_targets = {old_base, pull.base_branch} - {"", repository.default_branch}
        if other_targets or repository.pulls.filter(base_branch=pull.head_branch).exists():
            update_tracked_runs(repository)
        if other_targets and "base_branch" in changed:
            # Pushes to a pull request's branch aim at its base too.
            note_runs_moved(repository.runs.filter(branch=pull.head_branch, pull=None).exclude(base_sha=""))
    if changed & {"merged_at", "merge_sha", "base_branch"}:
        _note_runs_changed(repository, pull.runs.all())
        if pull.merged_at:
            PendingUpdate.objects.create(repository=repository, since=pull.merged_at)
    return pull


def note_runs_moved(runs: QuerySet[Run]) -> None:
    """Record that these runs may have another place on their branch, which the pass summaries hold."""
    updates = []
    for repository_id, run_id in runs.values_list("repository", "pk"):
        updates.append(PendingUpdate(repository_id=repository_id, run_id=run_id))
    PendingUpdate.objects.add_all(updates)


def _note_runs_changed(repository: Repository, runs: Iterable[Run]) -> None:
    updates = [PendingUpdate(repository=repository, run=run, since=run.created_at) for run in runs]
    PendingUpdate.objects.add_all(updates)
