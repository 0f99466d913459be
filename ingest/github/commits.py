"""Fetches the commits of tracked branches. We keep each branch's first-parent history."""

from datetime import datetime

from github_api.client import Json
from github_api.errors import BadCredential, NotFound, Refused
from history import store
from history.models import Repository
from history.store import CommitFacts
from ingest.github import diffs, work
from ingest.github.handlers import COMMITS
from ingest.github.payloads import clean_text
from ingest.github.work import Priority, Task

MOST_PAGES = 100


def queue_update(repository: Repository, branch: str) -> None:
    work.put(COMMITS, repository, branch, {"branch": branch}, priority=Priority.SUMMARY)


@work.handler
def fetch(task: Task) -> None:
    _update_branch(task, task.item.payload["branch"])


def ensure_stored(task: Task, branch: str, sha: str) -> None:
    """Fetch the branch's new commits now, if we lack this one."""
    if sha and not task.repository.commits.filter(branch=branch, sha=sha).exists():
        _update_branch(task, branch)


def _update_branch(task: Task, branch: str) -> None:
    try:
        commits = _list_new_commits(task, branch)
    except BadCredential:
        raise
    except (NotFound, Refused):  # a deleted branch, an empty repository, or no permission
        return
    if commits:
        store.record_commits(task.repository, branch, commits[0].sha, commits)
        diffs.queue_commit_diffs(task.repository, branch)


def _list_new_commits(task: Task, branch: str) -> list[CommitFacts]:
    """List commits from the tip, until they reach those that we have or the start of our history."""
    since = task.connection.since
    stored = task.repository.commits.filter(branch=branch)
    oldest_stored = stored.order_by("landed_at").first()
    has_older_history = False
    if oldest_stored:
        has_older_history = oldest_stored.committed_at < since or not oldest_stored.parent_sha

    by_sha: dict[str, CommitFacts] = {}
    for number in range(1, MOST_PAGES + 1):
        page = task.client.page("commits", "", number, sha=branch)
        for commit in page.items:
            by_sha[commit["sha"]] = _commit_facts(commit)
        if not page.has_next:
            break
        oldest = _oldest_first_parent(by_sha)
        if oldest.committed_at < since:
            break
        if has_older_history and stored.filter(sha=oldest.parent_sha).exists():
            break
    return list(by_sha.values())


def _oldest_first_parent(by_sha: dict[str, CommitFacts]) -> CommitFacts:
    """Follow first parents from the tip as far as we can. The listing holds merged side branches too."""
    commit = next(iter(by_sha.values()))
    while commit.parent_sha in by_sha:
        commit = by_sha[commit.parent_sha]
    return commit


def _commit_facts(commit: Json) -> CommitFacts:
    details = commit["commit"]
    author = details.get("author") or {}
    committer = details.get("committer") or {}
    github_user = commit.get("author") or {}
    parent_sha = ""
    if commit["parents"]:
        parent_sha = commit["parents"][0]["sha"]
    return CommitFacts(
        sha=commit["sha"],
        parent_sha=parent_sha,
        committed_at=datetime.fromisoformat(committer.get("date") or author["date"]),
        title=clean_text(details["message"].partition("\n")[0]),
        author=clean_text(github_user.get("login") or author.get("name")),
    )
