"""What a test or a cluster has cost, and what fails along with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from history.expressions import Among
from history.models import Attempt, Failure, Repository, Test

# Two flaky tests meet by chance now and then. Companions share a good part of all the runs in which
# either failed.
LEAST_RUNS_TOGETHER = 2
LEAST_SHARE_TOGETHER = 1 / 3
MOST_COMPANIONS = 10


@dataclass(frozen=True)
class Cost:
    pulls: tuple[int, ...]  # the numbers of the pull requests on which it failed, the latest hit first
    pulls_blocked: int  # those of them that it turned red as a flake
    reruns: int  # attempts that followed one that it, and nothing but flakes, had made red
    minutes_lost: int  # in jobs that it, and nothing but flakes, had made red
    hidden: int  # failures that a retry hid in a green job


@dataclass(frozen=True)
class Companion:
    test: Test
    together: int  # runs in which it failed in the same job
    of: int  # runs in which ours failed


def find_cost(failures: QuerySet[Failure]) -> Cost:
    later = Attempt.objects.filter(
        run=OuterRef("job__attempt__run"), number__gt=OuterRef("job__attempt__number")
    )
    rows = list(
        failures.annotate(was_rerun=Exists(later))
        .order_by("-at")
        .values_list(
            *("is_flake", "passed_on_retry", "job_id", "job__is_red", "job__started_at", "job__finished_at"),
            *("job__attempt_id", "job__attempt__run__pull__number", "was_rerun"),
            named=True,
        )
    )
    red = [row for row in rows if row.is_flake and not row.passed_on_retry]
    spans = {row.job_id: row.job__finished_at - row.job__started_at for row in red}
    rerun = {row.job__attempt_id for row in red if row.was_rerun}
    lost = [spans[job] for job in _red_from_flakes_alone("job", set(spans))]
    return Cost(
        pulls=tuple(filter(None, dict.fromkeys(row.job__attempt__run__pull__number for row in rows))),
        pulls_blocked=len({row.job__attempt__run__pull__number for row in red} - {None}),
        reruns=len(_red_from_flakes_alone("job__attempt", rerun)),
        minutes_lost=round(sum(span.total_seconds() for span in lost) / 60),
        hidden=sum(row.passed_on_retry and not row.job__is_red for row in rows),
    )


def _red_from_flakes_alone(field: str, ids: set[int]) -> set[int]:
    """Of some red jobs or attempts, which failures reach through `field`."""
    real = Failure.objects.counted().filter(Among(field, ids), is_flake=False, passed_on_retry=False)
    return ids and ids - set(real.values_list(field, flat=True).distinct())


def find_companions(
    repository: Repository, ours: QuerySet[Failure], every: QuerySet[Failure]
) -> list[Companion]:
    """Tests that failed in a job beside one of `ours`, which are among `every`. Incidents don't count."""
    joined = Test.objects.joined_in(repository)
    ours, every = ours.filter(job__is_incident=False), every.filter(job__is_incident=False)
    own_tests, run_of = defaultdict(set), {}
    for job, run, test in ours.values_list("job", "job__attempt__run", "test"):
        own_tests[job].add(joined.get(test, test))
        run_of[job] = run
    own_runs = set(run_of.values())
    beside = Failure.objects.counted().filter(Among("job", run_of)).exclude(test=None)
    met = {
        (joined.get(test, test), run_of[job])
        for job, test in beside.values_list("job", "test")
        if own_tests[job] - {joined.get(test, test)}
    }
    least = max(LEAST_RUNS_TOGETHER, LEAST_SHARE_TOGETHER * len(own_runs))
    counts = sorted(Counter(test for test, _ in met).items(), key=lambda pair: (-pair[1], pair[0]))
    together = {test: runs for test, runs in counts[: 10 * MOST_COMPANIONS] if runs >= least}
    names = [*together, *(old for old, new in joined.items() if new in together)]
    their_runs = defaultdict(set)
    for test, run in every.filter(test__in=names).values_list("test", "job__attempt__run"):
        their_runs[joined.get(test, test)].add(run)
    close = [
        test
        for test, runs in together.items()
        if runs >= LEAST_SHARE_TOGETHER * len(own_runs | their_runs[test])
    ][:MOST_COMPANIONS]
    tests = Test.objects.in_bulk(close)
    return [Companion(tests[test], together[test], len(own_runs)) for test in close]
