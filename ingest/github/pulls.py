"""Pull requests, and which of them a run belongs to."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

from django.db import transaction

from github_api.client import Json, Page
from github_api.errors import MissingPermission, NotFound
from history import outbox, store
from history.models import PullRequest, Repository
from history.store.rows import revise
from ingest.github import lines, work
from ingest.github.payloads import RunFacts
from ingest.github.work import Work, moment, text

_MERGE_QUEUE = re.compile(r"gh-readonly-queue/.+/pr-(\d{1,9})-\w+")
_PULL_REF = re.compile(r"refs/pull/(\d{1,9})/(?:head|merge)")  # refs/pull/7/head
# GitHub starts "dynamic" runs itself, with no workflow file: CodeQL's default setup, for one.
_BRANCH_EVENTS = ("push", "workflow_dispatch", "dynamic")
_SLACK = timedelta(minutes=1)  # between a pull request's dates and those of the runs that it starts


def backfill_page(task: Work, number: int, since: datetime) -> bool:
    """Record one page, the latest changed first. True if there is more to read."""
    page = _page(task, number)
    _record_changed(task.repository, page.items, is_live=False)
    if number == 1 and page.items and not task.connection.pulls_listed_to:
        revise(task.connection, pulls_listed_to=_updated(page.items[0]))
    return page.has_next and _updated(page.items[-1]) >= since


def poll(task: Work) -> None:
    connection = task.connection
    since = connection.pulls_listed_to or connection.backfill_started_at
    first = page = _page(task, 1, connection.pulls_etag)
    for number in count(2):
        recent = [pull for pull in page.items if _updated(pull) >= since]
        _record_changed(task.repository, recent, is_live=True)
        if not page.has_next or len(recent) < len(page.items):
            break
        page = _page(task, number)
    revise(connection, pulls_etag=first.etag, pulls_listed_to=max([since, *map(_updated, first.items)]))


@work.handler
def fetch(task: Work) -> None:
    with suppress(NotFound, MissingPermission):
        _record(task.repository, task.client.get(f"pulls/{task.item.payload['number']}"), is_live=True)


def pull_of(task: Work, run: RunFacts, is_live: bool) -> PullRequest | None:
    """A run's own list is empty for a fork and after a merge, so we go by its head and the dates."""
    repository = task.repository
    number = _number_in_branch(run)
    if number:
        known = repository.pulls.filter(number=number).first()
        with suppress(NotFound, MissingPermission):
            return known or _record(repository, task.client.get(f"pulls/{number}"), is_live)
        return None
    is_for_pull = run.event.startswith("pull_request")
    is_on_own_branch = not is_for_pull and not run.is_fork
    if not is_for_pull and run.event not in _BRANCH_EVENTS:
        return None
    if is_on_own_branch and run.branch == repository.default_branch:
        return None
    pull = _stored(repository, run)
    if is_on_own_branch and run.branch in store.tracked_branches(repository):
        # A long-lived branch seldom has a pull request of its own, so we don't spend a request on asking.
        return pull
    # A backfill has listed them already, but one that changed meanwhile may have slipped between pages.
    is_in_doubt = (pull is None or pull.head_sha != run.sha) if is_live else (pull is None and is_for_pull)
    if is_in_doubt and run.head_owner and run.branch:
        with suppress(MissingPermission):
            for found in task.client.page(
                "pulls", "", 1, state="all", head=f"{run.head_owner}:{run.branch}"
            ).items:
                _record(repository, found, is_live)
        pull = _stored(repository, run)
    if pull is None and is_for_pull and run.pull_numbers:
        pull = store.record_pull(repository, run.pull_numbers[0], head_sha=run.sha, head_branch=run.branch)
    return pull


def _number_in_branch(run: RunFacts) -> int | None:
    """Return the pull request's number, if GitHub made up the run's branch name from it."""
    match = None
    if run.event == "dynamic":
        match = _PULL_REF.fullmatch(run.branch)
    elif not run.is_fork:
        match = _MERGE_QUEUE.fullmatch(run.branch)
    return int(match[1]) if match else None


def _stored(repository: Repository, run: RunFacts) -> PullRequest | None:
    def was_open(pull: PullRequest) -> bool:
        opened, closed, at = pull.opened_at, pull.closed_at, run.created_at
        return bool(opened and opened - _SLACK <= at and (not closed or at <= closed + _SLACK))

    # Branch names get reused, and every deleted fork looks alike.
    same_head = repository.pulls.filter(head_branch=run.branch, head_repository_id=run.head_repository_id)
    fitting = [
        pull for pull in same_head if pull.head_sha == run.sha or (run.head_repository_id and was_open(pull))
    ]
    return max(
        fitting,
        key=lambda pull: (
            was_open(pull),
            pull.head_sha == run.sha,
            pull.number in run.pull_numbers,
            pull.number,
        ),
        default=None,
    )


def _page(task: Work, number: int, etag: str = "") -> Page:
    with suppress(NotFound, MissingPermission):
        return task.client.page("pulls", "", number, etag, state="all", sort="updated", direction="desc")
    return Page([], has_next=False)


def _record_changed(repository: Repository, listed: list[Json], is_live: bool) -> None:
    stored = repository.pulls.filter(number__in=[pull["number"] for pull in listed])
    known = set(stored.values_list("number", "updated_at", "head_sha"))
    for pull in listed:
        if (pull["number"], _updated(pull), pull["head"]["sha"]) not in known:
            _record(repository, pull, is_live)


@transaction.atomic
def _record(repository: Repository, found: Json, is_live: bool) -> PullRequest:
    head, merged_at = found["head"], moment(found.get("merged_at"))
    head_repository_id = (head.get("repo") or {}).get("id")
    before = repository.pulls.filter(number=found["number"]).values_list("head_sha", "closed_at").first()
    pull = store.record_pull(
        repository,
        found["number"],
        title=text(found["title"]),
        author=text((found.get("user") or {}).get("login")),
        is_fork=head_repository_id != repository.github_id,
        head_repository_id=head_repository_id,
        head_branch=text(head["ref"]),
        head_sha=head["sha"],
        base_branch=text(found["base"]["ref"]),
        # Until the merge, this field names a trial merge.
        merge_sha=(found.get("merge_commit_sha") or "") if merged_at else "",
        opened_at=moment(found["created_at"]),
        updated_at=_updated(found),
        closed_at=moment(found.get("closed_at")),
        merged_at=merged_at,
    )
    if before != (pull.head_sha, pull.closed_at):
        _claim_earlier_runs(pull)
        if is_live:
            outbox.pull_changed(pull)
        if is_live and pull.merged_at:
            lines.put(repository, pull.base_branch)
    return pull


def _claim_earlier_runs(pull: PullRequest) -> None:
    """A branch is often pushed, and tested, before its pull request is opened."""
    runs = pull.repository.runs.filter(
        sha=pull.head_sha, branch=pull.head_branch, is_fork=pull.is_fork, pull=None
    )
    if not pull.is_fork and pull.head_branch == pull.repository.default_branch:
        runs = runs.filter(event="pull_request")
    for run in runs.filter(from_github=True, event__in=(*_BRANCH_EVENTS, "pull_request")):
        store.record_run(pull.repository, run.key, created_at=run.created_at, from_github=True, pull=pull)


def _updated(pull: Json) -> datetime:
    return datetime.fromisoformat(pull["updated_at"])
