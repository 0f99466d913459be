"""Absolute URLs of our pages, for comments and issues. Published text holds them, so they never change."""

from hashlib import sha256
from urllib.parse import quote

from django.conf import settings

from history.models import Repository, Run


def to_repository(repository: Repository) -> str:
    return f"{settings.SITE_URL}/r/{repository.full_name}"


def to_owner(owner: str) -> str:
    return f"{settings.SITE_URL}/owners/{quote(owner, safe='@/')}"


def to_test(repository: Repository, test_id: int) -> str:
    return f"{to_repository(repository)}/tests/{test_id}"


def to_cluster(repository: Repository, cluster_id: int) -> str:
    return f"{to_repository(repository)}/clusters/{cluster_id}"


def to_attempt(repository: Repository, run_key: str, number: int) -> str:
    return f"{to_repository(repository)}/runs/{quote(run_key)}#attempt-{number}"


def to_pull(repository: Repository, number: int) -> str:
    return f"{to_repository(repository)}/pulls/{number}"


def to_changed_file(repository: Repository, run: Run, path: str) -> str:
    """Return where GitHub shows a file that the run's change touched. Empty if we know of no such page."""
    if not repository.web_url or not run.sha:
        return ""
    if run.pull and not run.is_tracked and not run.is_in_merge_queue:
        anchor = sha256(path.encode(errors="replace")).hexdigest()
        return f"{repository.web_url}/pull/{run.pull.number}/files#diff-{anchor}"
    # The run may cover several commits, and the file's history shows the one that touched it.
    return f"{repository.web_url}/commits/{run.sha}/{quote(path, errors='replace')}"
