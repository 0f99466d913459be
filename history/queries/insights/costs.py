"""What a test's or a cluster's failures have cost."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from history.expressions import Among, Seconds
from history.merge_queue import count_ejections
from history.models import Attempt, Failure


@dataclass(frozen=True)
class Cost:
    pulls: tuple[int, ...]  # the numbers of the pull requests on which it failed, the latest hit first
    pulls_blocked: int  # those of them that it turned red as a flake
    reruns: int  # attempts that followed one that it, and nothing but flakes, had made red
    minutes_lost: int  # in jobs that it, and nothing but flakes, had made red
    hidden: int  # failures that a retry hid in a green job
    ejections: int = 0  # from the merge queue, for it and nothing but flakes


class _FailureRow(NamedTuple):
    is_flake: bool
    passed_on_retry: bool
    job_id: int
    job_is_red: bool
    job_started: float
    job_finished: float
    attempt_id: int
    pull: int | None
    was_rerun: bool


def find_cost(failures: QuerySet[Failure]) -> Cost:
    pulls_hit = []
    pulls_blocked = set()
    seconds_by_red_job = {}
    rerun_attempts = set()
    hidden = 0
    for row in _read_newest_first(failures):
        if row.pull:
            pulls_hit.append(row.pull)
        if row.passed_on_retry and not row.job_is_red:
            hidden += 1
        if row.is_flake and not row.passed_on_retry:
            seconds_by_red_job[row.job_id] = row.job_finished - row.job_started
            if row.pull:
                pulls_blocked.add(row.pull)
            if row.was_rerun:
                rerun_attempts.add(row.attempt_id)

    seconds_lost = 0.0
    for job_id in _without_real_failures("job", set(seconds_by_red_job)):
        seconds_lost += seconds_by_red_job[job_id]
    return Cost(
        pulls=tuple(dict.fromkeys(pulls_hit)),
        pulls_blocked=len(pulls_blocked),
        reruns=len(_without_real_failures("job__attempt", rerun_attempts)),
        minutes_lost=round(seconds_lost / 60),
        hidden=hidden,
        ejections=count_ejections(failures),
    )


def _read_newest_first(failures: QuerySet[Failure]) -> list[_FailureRow]:
    later_attempts = Attempt.objects.filter(
        run=OuterRef("job__attempt__run"), number__gt=OuterRef("job__attempt__number")
    )
    rows = failures.order_by("-at").values_list(
        "is_flake",
        "passed_on_retry",
        "job_id",
        "job__is_red",
        Seconds("job__started_at"),
        Seconds("job__finished_at"),
        "job__attempt_id",
        "job__attempt__run__pull__number",
        Exists(later_attempts),
    )
    return [_FailureRow._make(row) for row in rows]


def _without_real_failures(field: str, ids: set[int]) -> set[int]:
    """Return the jobs or attempts that only flakes made red. `field` leads to them from a failure."""
    if not ids:
        return ids
    real_failures = Failure.objects.counted().filter(Among(field, ids), is_flake=False, passed_on_retry=False)
    return ids - set(real_failures.values_list(field, flat=True).distinct())
