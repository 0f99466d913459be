"""Says whether a branch is still broken, so that fixing a part of it is not announced as an all-clear."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.episodes import FORGET_SECONDS
from history.models import Failure, Job, NewsItem, Repository
from verdicts.news.jobs import open_breakages


def is_broken(repository: Repository, branch: str) -> bool:
    failures_on_branch = Failure.objects.counted().filter(
        test=OuterRef("pk"),
        at__gte=OuterRef("state_since"),
        job__attempt__run__is_tracked=True,
        job__attempt__run__branch=branch,
    )
    if repository.tests.filter(Exists(failures_on_branch), state=State.BROKEN).exists():
        return True
    for breakage in open_breakages(repository).values():
        if breakage.details["branch"] == branch and _is_still_running(breakage):
            return True
    return False


def _is_still_running(breakage: NewsItem) -> bool:
    """False once the broken job has been renamed or removed."""
    assert breakage.failure
    recently = timezone.now() - timedelta(seconds=FORGET_SECONDS)
    return Job.objects.filter(variant=breakage.failure.job.variant_id, finished_at__gte=recently).exists()
