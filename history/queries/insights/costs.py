"""What a test's or a cluster's failures have cost."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from analysis.wording import count
from history.expressions import Among
from history.merge_queue import count_ejections
from history.models import Attempt, Failure
from history.time_lost import TimeLost, job_seconds


@dataclass(frozen=True)
class Cost:
    pulls: tuple[int, ...]  # the numbers of the pull requests on which it failed, the latest hit first
    pulls_blocked: int  # those of them that it turned red as a flake
    reruns: int  # attempts that followed one that it, and nothing but flakes, had made red
    time_lost: TimeLost  # in jobs that it, and nothing but flakes, had made red
    hidden: int  # failures that a retry hid in a green job
    ejections: int = 0  # from the merge queue, for it and nothing but flakes

    @property
    def phrases(self) -> list[str]:
        """Each cost that there was, such as "4 re-runs"."""
        phrases = []
        if self.pulls_blocked:
            phrases.append(f"{count(self.pulls_blocked, 'pull request')} turned red")
        if self.ejections:
            phrases.append(f"{count(self.ejections, 'ejection')} from the merge queue")
        if self.reruns:
            phrases.append(count(self.reruns, "re-run"))
        if self.time_lost.phrase:
            phrases.append(self.time_lost.phrase)
        if self.hidden:
            phrases.append(f"{count(self.hidden, 'failure')} hidden by retries")
        return phrases


class _FailureRow(NamedTuple):
    is_flake: bool
    passed_on_retry: bool
    job_id: int
    job_is_red: bool
    job_seconds: float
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
            seconds_by_red_job[row.job_id] = row.job_seconds
            if row.pull:
                pulls_blocked.add(row.pull)
            if row.was_rerun:
                rerun_attempts.add(row.attempt_id)

    lost_job_ids = _without_real_failures("job", set(seconds_by_red_job))
    return Cost(
        pulls=tuple(dict.fromkeys(pulls_hit)),
        pulls_blocked=len(pulls_blocked),
        reruns=len(_without_real_failures("job__attempt", rerun_attempts)),
        time_lost=TimeLost.of_jobs(seconds_by_red_job[job_id] for job_id in lost_job_ids),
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
        job_seconds("job__"),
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
