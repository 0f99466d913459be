"""Reads pull requests, and works out which of them a run belongs to."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction

from github_api.client import Json, Page
from github_api.errors import MissingPermission, NotFound
from history import merge_queue, outbox, store
from history.models import PullRequest, Repository, Run
from history.store.rows import update_changed
from ingest.github import commits, work
from ingest.github.payloads import RunFacts, clean_text, parse_time
from ingest.github.work import Task

_PULL_REF = re.compile(r"refs/pull/(\d{1,9})/(?:head|merge)")  # refs/pull/7/head
# GitHub starts "dynamic" runs itself, with no workflow file: CodeQL's default setup, for one.
_BRANCH_EVENTS = ("push", "workflow_dispatch", "dynamic")
_DATES_DIFFER_BY = timedelta(minutes=1)  # a pull request's, and those of the runs that it starts


def backfill_page(task: Task, number: int, since: datetime) -> bool:
    """Store one page of pull requests. Returns True if the next page is needed too."""
    page = _fetch_page(task, number)
    _record_changed_pulls(task.repository, page.items, is_live=False)
    if number == 1 and page.items and not task.connection.pulls_listed_to:
        update_changed(task.connection, pulls_listed_to=_updated_at(page.items[0]))
    return page.has_next and _updated_at(page.items[-1]) >= since


def poll(task: Task) -> None:
    """Store the pull requests that have changed since the last poll."""
    connection = task.connection
    since = connection.pulls_listed_to or connection.backfill_started_at
    first_page = _fetch_page(task, 1, connection.pulls_etag)
    page = first_page
    number = 1
    while True:
        recent = [pull for pull in page.items if _updated_at(pull) >= since]
        _record_changed_pulls(task.repository, recent, is_live=True)
        if not page.has_next or len(recent) < len(page.items):
            break
        number += 1
        page = _fetch_page(task, number)

    listed_to = since
    for pull in first_page.items:
        listed_to = max(listed_to, _updated_at(pull))
    update_changed(connection, pulls_etag=first_page.etag, pulls_listed_to=listed_to)


@work.handler
def fetch(task: Task) -> None:
    _fetch_pull(task, task.item.payload["number"], is_live=True)


def stored_or_fetched(task: Task, number: int, is_live: bool) -> PullRequest | None:
    return task.repository.pulls.filter(number=number).first() or _fetch_pull(task, number, is_live)


def find_pull(task: Task, run: RunFacts, is_live: bool) -> PullRequest | None:
    """Return the pull request that a run belongs to, if any.

    The run's own list of pull requests is empty for a fork and after a merge, so we go by its head branch,
    its commit and the dates.
    """
    repository = task.repository
    number = _number_in_branch(run)
    if number:
        return stored_or_fetched(task, number, is_live)

    if run.event in Run.DEPLOYMENT_EVENTS:
        return _open_pull_with_head(repository, run.sha)

    is_pull_event = run.event.startswith("pull_request")
    if not is_pull_event and run.event not in _BRANCH_EVENTS:
        return None
    is_on_own_branch = not is_pull_event and not run.is_fork
    if is_on_own_branch and run.branch == repository.default_branch:
        return None
    pull = _best_stored_pull(repository, run)
    if is_on_own_branch and run.branch in store.tracked_branches(repository):
        # A long-lived branch seldom has a pull request of its own, so we don't spend a request on asking.
        return pull

    if is_live:
        should_ask_github = pull is None or pull.head_sha != run.sha
    else:
        # A backfill has listed them already, but one that changed meanwhile may have slipped between pages.
        should_ask_github = pull is None and is_pull_event
    if should_ask_github and run.head_owner and run.branch:
        _fetch_pulls_of_branch(task, run, is_live)
        pull = _best_stored_pull(repository, run)
    if pull is None and is_pull_event and run.pull_numbers:
        pull = store.record_pull(repository, run.pull_numbers[0], head_sha=run.sha, head_branch=run.branch)
    return pull


def _number_in_branch(run: RunFacts) -> int | None:
    """Return the pull request's number, if GitHub made up the run's branch name from it."""
    if run.event == "dynamic":
        match = _PULL_REF.fullmatch(run.branch)
        return int(match[1]) if match else None
    if run.is_fork:
        return None
    return merge_queue.pull_number_in(run.branch)


def _open_pull_with_head(repository: Repository, sha: str) -> PullRequest | None:
    """Return the pull request of a deployed commit. A deployment need not name a branch."""
    pulls = repository.pulls.filter(head_sha=sha, closed_at=None)
    return pulls.exclude(is_fork=False, head_branch=repository.default_branch).order_by("number").last()


def _best_stored_pull(repository: Repository, run: RunFacts) -> PullRequest | None:
    """Return the stored pull request from the run's branch that fits it best. Branch names get reused."""

    def fit(pull: PullRequest) -> tuple[bool, bool, bool, int]:
        was_open = _was_open(pull, run.created_at)
        return was_open, pull.head_sha == run.sha, pull.number in run.pull_numbers, pull.number

    candidates = []
    for pull in repository.pulls.filter(head_branch=run.branch, head_repository_id=run.head_repository_id):
        # A deleted fork has no id, so all of them look alike, and only the commit can tell.
        if pull.head_sha == run.sha or (run.head_repository_id and _was_open(pull, run.created_at)):
            candidates.append(pull)
    return max(candidates, key=fit, default=None)


def _was_open(pull: PullRequest, at: datetime) -> bool:
    if pull.opened_at is None or at < pull.opened_at - _DATES_DIFFER_BY:
        return False
    return pull.closed_at is None or at <= pull.closed_at + _DATES_DIFFER_BY


def _fetch_pull(task: Task, number: int, is_live: bool) -> PullRequest | None:
    try:
        entry = task.client.get(f"pulls/{number}")
    except (NotFound, MissingPermission):
        return None
    return _record_pull(task.repository, entry, is_live)


def _fetch_pulls_of_branch(task: Task, run: RunFacts, is_live: bool) -> None:
    with suppress(MissingPermission):
        page = task.client.page("pulls", "", 1, state="all", head=f"{run.head_owner}:{run.branch}")
        for entry in page.items:
            _record_pull(task.repository, entry, is_live)


def _fetch_page(task: Task, number: int, etag: str = "") -> Page:
    """Return a page of pull requests, the most recently changed first, or an empty one if we may not."""
    try:
        return task.client.page("pulls", "", number, etag, state="all", sort="updated", direction="desc")
    except (NotFound, MissingPermission):
        return Page([], has_next=False)


def _record_changed_pulls(repository: Repository, entries: list[Json], is_live: bool) -> None:
    stored = repository.pulls.filter(number__in=[entry["number"] for entry in entries])
    known_states = set(stored.values_list("number", "updated_at", "head_sha"))
    for entry in entries:
        if (entry["number"], _updated_at(entry), entry["head"]["sha"]) not in known_states:
            _record_pull(repository, entry, is_live)


@transaction.atomic
def _record_pull(repository: Repository, entry: Json, is_live: bool) -> PullRequest:
    """Store a pull request. If it is new, has a new head, or was closed or reopened, act on that too."""
    head = entry["head"]
    head_repository_id = (head.get("repo") or {}).get("id")
    merged_at = parse_time(entry.get("merged_at"))
    merge_sha = ""
    if merged_at:  # until then, this field names a trial merge
        merge_sha = entry.get("merge_commit_sha") or ""

    before = repository.pulls.filter(number=entry["number"]).values_list("head_sha", "closed_at").first()
    pull = store.record_pull(
        repository,
        entry["number"],
        title=clean_text(entry["title"]),
        author=clean_text((entry.get("user") or {}).get("login")),
        is_fork=head_repository_id != repository.github_id,
        head_repository_id=head_repository_id,
        head_branch=clean_text(head["ref"]),
        head_sha=head["sha"],
        base_branch=clean_text(entry["base"]["ref"]),
        merge_sha=merge_sha,
        opened_at=parse_time(entry["created_at"]),
        updated_at=_updated_at(entry),
        closed_at=parse_time(entry.get("closed_at")),
        merged_at=merged_at,
    )
    if before != (pull.head_sha, pull.closed_at):
        _attach_earlier_runs(pull)
        if is_live:
            outbox.pull_changed(pull)
        if is_live and pull.merged_at:
            commits.queue_update(repository, pull.base_branch)
    return pull


def _attach_earlier_runs(pull: PullRequest) -> None:
    """Join the stored runs of its head to it. A branch is often tested before its pull request is opened."""
    on_head = pull.repository.runs.filter(sha=pull.head_sha, pull=None, from_github=True)
    events = ["pull_request"]
    if pull.is_fork or pull.head_branch != pull.repository.default_branch:
        events += _BRANCH_EVENTS
    runs = list(on_head.filter(event__in=events, branch=pull.head_branch, is_fork=pull.is_fork))
    for deployment in on_head.filter(event__in=Run.DEPLOYMENT_EVENTS):
        if _open_pull_with_head(pull.repository, deployment.sha) == pull:
            runs.append(deployment)
    for run in runs:
        store.record_run(pull.repository, run.key, created_at=run.created_at, from_github=True, pull=pull)


def _updated_at(entry: Json) -> datetime:
    return datetime.fromisoformat(entry["updated_at"])
