"""Absolute URLs of our pages, for comments and issues. Published text holds them, so they never change."""

from urllib.parse import quote

from django.conf import settings

from history.models import Repository


def to_repository(repository: Repository) -> str:
    return f"{settings.SITE_URL}/r/{repository.full_name}"


def to_test(repository: Repository, test_id: int) -> str:
    return f"{to_repository(repository)}/tests/{test_id}"


def to_cluster(repository: Repository, cluster_id: int) -> str:
    return f"{to_repository(repository)}/clusters/{cluster_id}"


def to_attempt(repository: Repository, run_key: str, number: int) -> str:
    return f"{to_repository(repository)}/runs/{quote(run_key)}#attempt-{number}"


def to_pull(repository: Repository, number: int) -> str:
    return f"{to_repository(repository)}/pulls/{number}"
