"""Keeps the first-parent line of each tracked branch."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from github_api.client import Json
from github_api.errors import BadCredential, NotFound, Refused
from history import store
from history.models import Repository, Run
from history.store import CommitFacts
from ingest.github import work
from ingest.github.handlers import LINE
from ingest.github.work import Priority, Work, text

MOST_PAGES = 100


def put(repository: Repository, branch: str) -> None:
    work.put(LINE, repository, branch, {"branch": branch}, priority=Priority.SUMMARY)


@work.handler
def fetch(task: Work) -> None:
    _update(task, task.item.payload["branch"])


def ensure(task: Work, branch: str, shas: Iterable[str]) -> None:
    """Bring the line up to date if it lacks one of these commits."""
    wanted = set(shas) - {""}
    if wanted and task.repository.commits.filter(branch=branch, sha__in=wanted).count() < len(wanted):
        _update(task, branch)


def base_branch(run: Run) -> str:
    return (run.pull and run.pull.base_branch) or run.repository.default_branch


def merge_base(task: Work, run: Run) -> str:
    """Where a pushed branch left its base. Empty if that can no longer be told."""
    with suppress(NotFound, Refused):
        compared = task.client.get(f"compare/{quote(base_branch(run))}...{run.sha}", per_page=1)
        # Once the branch is merged, its own commit is the answer, and would excuse its own failures.
        if (sha := compared["merge_base_commit"]["sha"]) != run.sha:
            return str(sha)
    return ""


def _update(task: Work, branch: str) -> None:
    try:
        found = _newest(task, branch)
    except BadCredential:
        raise
    except (NotFound, Refused):  # a deleted branch, an empty repository, or no permission
        return
    if found:
        store.record_commits(task.repository, branch, next(iter(found)), found.values())


def _newest(task: Work, branch: str) -> dict[str, CommitFacts]:
    """The tip, then enough to reach what we have, or else the start of our history."""
    since, stored = task.connection.since, task.repository.commits.filter(branch=branch)
    oldest = stored.order_by("landed_at").first()
    is_deep_enough = oldest and (oldest.committed_at < since or not oldest.parent_sha)
    found: dict[str, CommitFacts] = {}
    for number in range(1, MOST_PAGES + 1):
        page = task.client.page("commits", "", number, sha=branch)
        found |= {commit["sha"]: _facts(commit) for commit in page.items}
        if not page.has_next:
            break
        # The listing holds merged side branches too.
        last = next(iter(found.values()))
        while last.parent_sha in found:
            last = found[last.parent_sha]
        if last.committed_at < since or (is_deep_enough and stored.filter(sha=last.parent_sha).exists()):
            break
    return found


def _facts(commit: Json) -> CommitFacts:
    details = commit["commit"]
    author, committer = details.get("author") or {}, details.get("committer") or {}
    return CommitFacts(
        sha=commit["sha"],
        parent_sha=commit["parents"][0]["sha"] if commit["parents"] else "",
        committed_at=datetime.fromisoformat(committer.get("date") or author["date"]),
        title=text(details["message"].partition("\n")[0]),
        author=text((commit.get("author") or {}).get("login") or author.get("name")),
    )
