"""Finds the breakages of the default branch that no test's state shows.

A job that doesn't compile has no failed test, and one in which most tests fail counts against none of them.
"""

from collections import defaultdict
from operator import attrgetter

from django.db.models import Q, QuerySet

from analysis.stats.enums import Verdict
from analysis.stats.episodes import SHORT_EPISODE
from history.expressions import Among
from history.models import Failure, Job, NewsItem, Repository
from verdicts.news.recording import live_since, record_news

Kind = NewsItem.Kind

# Of one variant. It is enough for a few runs with many shards, and bounds the cost of a long breakage.
NEWEST_JOBS = 200
_KEY_PREFIX = "variant:"


def record_news_of_jobs(repository: Repository, live_run_ids: set[int]) -> None:
    """Record which variants these runs have shown to be broken or fixed. Verdicts must be up to date."""
    live_jobs = list(_default_branch_jobs(repository).filter(Among("attempt__run", live_run_ids)))
    if not live_jobs:
        return
    since = live_since(repository)
    breakages = open_breakages(repository)
    variant_ids = set()
    for job in live_jobs:
        is_recent = since is not None and job.finished_at.timestamp() >= since
        if is_recent and (job.is_red or job.variant_id in breakages):
            variant_ids.add(job.variant_id)

    items = []
    for variant_id in sorted(variant_ids):
        runs = _newest_runs(repository, variant_id)
        if variant_id in breakages:
            item = _find_fix(runs, breakages[variant_id])
        else:
            item = _find_breakage(runs)
        if item:
            items.append(item)
    if items:
        record_news(repository, items)


def _default_branch_jobs(repository: Repository) -> QuerySet[Job]:
    return Job.objects.counted().filter(
        attempt__run__is_tracked=True, attempt__run__branch=repository.default_branch
    )


def open_breakages(repository: Repository) -> dict[int, NewsItem]:
    """Return, by variant id, the breakages that we have recorded and haven't seen fixed."""
    items = repository.news.filter(kind__in=[Kind.BROKEN, Kind.MENDED], key__startswith=_KEY_PREFIX)
    mended_keys = items.filter(kind=Kind.MENDED).values("key")
    breakages = {}
    for item in items.exclude(key__in=mended_keys).select_related("failure__job"):
        assert item.failure
        breakages[item.failure.job.variant_id] = item
    return breakages


def _newest_runs(repository: Repository, variant_id: int) -> list[list[Job]]:
    """Return the variant's jobs in each of the default branch's last runs, the newest run first.

    Of a job that was re-run, only the last attempt is given.
    """
    jobs = _default_branch_jobs(repository).filter(variant=variant_id).select_related("attempt__run")
    newest = jobs.order_by("-finished_at")[:NEWEST_JOBS]
    by_run: defaultdict[int, dict[str, Job]] = defaultdict(dict)
    for job in sorted(newest, key=attrgetter("attempt.run.created_at", "attempt.number"), reverse=True):
        by_run[job.attempt.run_id].setdefault(job.name, job)
    return [list(by_name.values()) for by_name in by_run.values()]


def _find_breakage(runs: list[list[Job]]) -> NewsItem | None:
    """Return an item if the newest runs are red, with no one test to blame, too often for a flake."""
    streak = []
    for jobs in runs:
        failures = Failure.objects.counted().filter(job__in=[job.pk for job in jobs if job.is_red])
        no_test_to_blame = failures.filter(Q(test=None) | Q(job__is_incident=True))
        not_excused = no_test_to_blame.exclude(verdict__in=[Verdict.INFRASTRUCTURE, Verdict.KNOWN_FLAKE])
        failure = not_excused.select_related("job__attempt__run").order_by("pk").first()
        if failure is None:
            break
        streak.append(failure)
    if len(streak) <= SHORT_EPISODE:
        return None

    newest = streak[0]
    first_job = streak[-1].job
    run = first_job.attempt.run
    details = {
        "branch": run.branch,
        "commit": run.sha,
        "broke_at": first_job.finished_at.isoformat(),
        "red_runs": len(streak),
    }
    return NewsItem(kind=Kind.BROKEN, key=f"{_KEY_PREFIX}{first_job.pk}", failure=newest, details=details)


def _find_fix(runs: list[list[Job]], breakage: NewsItem) -> NewsItem | None:
    """Return an item if a run since the last red one shows that every shard that was red has passed."""
    assert breakage.failure
    red_names = {breakage.failure.job.name}
    for jobs in runs:
        red_names.update(job.name for job in jobs if job.is_red)

    first_green = None
    for jobs in runs:
        if any(job.is_red for job in jobs):
            break
        # A whole run may lack those names too, if the job has since been split into other shards.
        if red_names <= {job.name for job in jobs} or _is_whole(jobs):
            first_green = jobs[0].attempt.run
    if first_green is None:
        return None

    details = {**breakage.details, "commit": first_green.sha, "how": "passes"}
    del details["red_runs"]  # there may have been more since
    return NewsItem(kind=Kind.MENDED, key=breakage.key, failure=breakage.failure, details=details)


def _is_whole(jobs: list[Job]) -> bool:
    """True if these are all the variant's jobs in their run: none is still to come, or was cancelled."""
    attempt = jobs[0].attempt
    if not attempt.is_complete or attempt.missing_jobs or attempt.conclusion == "cancelled":
        return False
    dismissed = Job.objects.filter(attempt__run=attempt.run_id, stop=Job.Stop.DISMISSED)
    return not dismissed.filter(variant=jobs[0].variant_id).exists()
