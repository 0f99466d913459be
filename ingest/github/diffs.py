"""Fetches what changed: for each change that has a failure, and for each commit of a tracked branch.

We can do without a diff, so no failure here holds up a run. When GitHub has none to give, we store an
unknown diff, which keeps us from asking again.
"""

import time
from datetime import datetime
from urllib.parse import quote

from django.db.models import Exists, OuterRef, QuerySet

from analysis.diffs import Diff, read_comparison, read_github_files
from analysis.diffs.github import MOST_FILES_IN_A_REPLY
from github_api.client import Json
from github_api.errors import BadCredential, MissingPermission, NotFound, Refused, Unavailable
from history import store
from history.diffs import stored_diffs_of_changes
from history.merge_queue import parent_sha_in
from history.models import Commit, Repository, Run, StoredDiff
from history.store.branches import TRACKED_EVENTS
from ingest.github import work
from ingest.github.fetch_budget import BACKFILL_SECONDS
from ingest.github.handlers import CHANGE_DIFF, COMMIT_DIFFS
from ingest.github.work import Priority, Task

MOST_PAGES = 10  # of 100 files. We know enough of a larger diff: that it may have touched anything.
# GitHub answers every request for some large diffs with a server error. An item gives up on one after this
# many handlings, which takes about five seconds.
MOST_HANDLINGS = 3
# The diffs of a branch's newest commits may decide a verdict now, so they go before green logs.
URGENT_COMMITS = 10
# Beyond those, a branch with many commits and few runs gets diffs for its newest only.
COMMITS_PER_RUN = 3
COMMITS_AT_ONCE = 100  # in one handling, which stores them in one transaction


def ensure_change_diff(task: Task, run: Run) -> None:
    """Fetch the diff of a run's change, unless we have it. If GitHub is unavailable, queue it for later."""
    if not _tests_a_change(run):
        return
    stored = stored_diffs_of_changes(task.repository, [run]).get(run.pk)
    if stored and _is_all_we_can_get(stored, run):
        _record_base_of_push(run, stored.base_sha)
        return
    if work.is_queued(CHANGE_DIFF, task.repository, run.key):
        return
    try:
        _fetch_change_diff(task, run, retry=False)  # a comment may be waiting
    except Unavailable:
        priority = max(task.item.priority, Priority.SUMMARY)
        work.put(CHANGE_DIFF, task.repository, run.key, {"run": run.key}, priority=priority)


@work.handler
def fetch_change_diff(task: Task) -> None:
    run = task.repository.runs.filter(key=task.item.payload["run"]).first()
    if run is None:
        return
    try:
        _fetch_change_diff(task, run, retry=True)
    except Unavailable:
        if not _should_give_up(task):
            raise
        store.record_run_diff(run, Diff())


def _is_all_we_can_get(stored: StoredDiff, run: Run) -> bool:
    if stored.is_complete:
        return True
    # The action's diff of a merge queue's commit lacks the pull requests ahead.
    starts_in_queue = run.is_in_merge_queue and stored.base_sha == parent_sha_in(run.branch)
    return stored.run_id == run.pk and not starts_in_queue


def _tests_a_change(run: Run) -> bool:
    """Events such as workflow_run borrow the default branch's commit, whatever they test."""
    if run.is_tracked or not run.sha:
        return False
    return bool(run.pull) or run.event.startswith("pull_request") or run.event in TRACKED_EVENTS


def _fetch_change_diff(task: Task, run: Run, retry: bool) -> None:
    # A pull request lists the files of its present head, so we compare the run's own commit. The base that
    # its log names still gives the right answer after the pull request is merged.
    base = run.base_sha or run.base_branch
    if run.is_in_merge_queue:
        base = run.base_branch  # the pull requests ahead can break it too
    diff, merge_base = _compare(task, base, run.sha, retry)
    was_cut_off = len(diff.files) >= MOST_FILES_IN_A_REPLY
    if merge_base == run.sha:  # it is merged, and as its own base would excuse its own failures
        diff = Diff()
        merge_base = ""

    _record_base_of_push(run, merge_base)
    if was_cut_off or not merge_base:
        listed = _fetch_pull_diff(task, run)
        if len(listed.files) >= len(diff.files):
            diff = listed
    store.record_run_diff(run, diff, merge_base, _fetch_own_paths(task, run, merge_base, retry))


def _compare(task: Task, base: str, sha: str, retry: bool) -> tuple[Diff, str]:
    """Return the diff from the merge base, and its SHA. If GitHub has none, they are unknown and empty."""
    try:
        return read_comparison(task.client.get(f"compare/{quote(base)}...{sha}", retry=retry, per_page=1))
    except BadCredential:
        raise
    except (NotFound, Refused):  # its branch or its commit is gone, or we may not read contents
        return Diff(), ""


def _fetch_own_paths(task: Task, run: Run, merge_base: str, retry: bool) -> list[str] | None:
    """Of a merge queue's commit with pull requests ahead, return the files that its own one changed."""
    parent_sha = parent_sha_in(run.branch)
    if not run.is_in_merge_queue or not parent_sha or merge_base in ("", parent_sha):
        return None
    own_diff, _ = _compare(task, parent_sha, run.sha, retry)
    if not own_diff.is_complete:
        return None
    return [file.path for file in own_diff.files]


def _record_base_of_push(run: Run, merge_base: str) -> None:
    """The log of a push doesn't name its base, as a pull request's does."""
    if run.event == "push" and merge_base and not run.base_sha:
        store.record_run(
            run.repository, run.key, created_at=run.created_at, from_github=True, base_sha=merge_base
        )
        run.base_sha = merge_base


def _fetch_pull_diff(task: Task, run: Run) -> Diff:
    """Return the pull request's own list of files, if its head is the run's commit."""
    pull = run.pull
    if pull is None or pull.head_sha != run.sha:
        return Diff()
    try:
        diff = _fetch_files(task, f"pulls/{pull.number}/files", key="")
        # Somebody may have pushed since we last heard of it.
        if not pull.closed_at and task.client.get(f"pulls/{pull.number}")["head"]["sha"] != run.sha:
            return Diff()
    except BadCredential:
        raise
    except (NotFound, Refused):
        return Diff()
    return diff


def _fetch_files(task: Task, path: str, key: str) -> Diff:
    entries: list[Json] = []
    for number in range(1, MOST_PAGES + 1):
        try:
            page = task.client.page(path, key, number)
        except KeyError:  # a commit need not have `files`
            break
        entries += page.items
        if not page.has_next:
            return read_github_files(entries, is_complete=len(page.items) < MOST_FILES_IN_A_REPLY)
    return read_github_files(entries, is_complete=False)


def _should_give_up(task: Task) -> bool:
    """True if one diff keeps failing while GitHub is up. Raises `Unavailable` if GitHub is down."""
    return task.item.attempts >= MOST_HANDLINGS and work.is_visible(task.repository)


def queue_commit_diffs(repository: Repository, branch: str) -> None:
    work.put(COMMIT_DIFFS, repository, branch, {"branch": branch}, priority=Priority.FAILED_JOBS)


@work.handler
def fetch_commit_diffs(task: Task) -> None:
    """Fetch the diffs that a branch's commits lack, the newest first.

    The payload's `before` is the time of the last commit that was dealt with.
    """
    payload = task.item.payload
    commits = _commits_without_diff(task, payload["branch"])
    if "before" in payload:
        commits = commits.filter(landed_at__lt=datetime.fromisoformat(payload["before"]))

    fetched: list[store.CommitDiffFacts] = []
    deadline = time.monotonic() + BACKFILL_SECONDS
    try:
        for commit in commits.order_by("-landed_at")[: COMMITS_AT_ONCE + 1]:
            if fetched and not _may_go_on(task, len(fetched), deadline):
                task.continue_later(Priority.TRACKED_JOBS, payload)
                return
            fetched.append(store.CommitDiffFacts(commit.sha, commit.parent_sha, _commit_diff(task, commit)))
            payload = {**payload, "before": commit.landed_at.isoformat()}
    except MissingPermission:
        pass  # the Status page names it
    finally:
        store.record_commit_diffs(task.repository, fetched)


def _may_go_on(task: Task, commits_fetched: int, deadline: float) -> bool:
    most_commits = URGENT_COMMITS if task.item.priority < Priority.TRACKED_JOBS else COMMITS_AT_ONCE
    is_in_time = commits_fetched < most_commits and time.monotonic() < deadline
    return is_in_time and task.client.budget.allows(task.item.priority)


def _commits_without_diff(task: Task, branch: str) -> QuerySet[Commit]:
    repository = task.repository
    commits = repository.commits.filter(branch=branch, landed_at__gte=task.connection.since)
    if repository.pruned_before:  # what retention has dropped must not come back
        commits = commits.filter(landed_at__date__gte=repository.pruned_before)

    run_count = max(repository.runs.count(), task.connection.backfill_runs)
    most_commits = URGENT_COMMITS + COMMITS_PER_RUN * run_count
    first_left_out = commits.order_by("-landed_at")[most_commits:].first()
    if first_left_out:
        commits = commits.filter(landed_at__gt=first_left_out.landed_at)

    own_diff = repository.diffs.of_commits().filter(sha=OuterRef("sha"), base_sha=OuterRef("parent_sha"))
    return commits.exclude(parent_sha="").exclude(Exists(own_diff))


def _commit_diff(task: Task, commit: Commit) -> Diff:
    """GitHub compares a merge commit with its first parent, as we want."""
    try:
        return _fetch_files(task, f"commits/{commit.sha}", key="files")
    except (BadCredential, MissingPermission):
        raise
    except (NotFound, Refused):
        if not work.is_visible(task.repository):
            raise
    except Unavailable:
        if not _should_give_up(task):
            raise
    return Diff()
