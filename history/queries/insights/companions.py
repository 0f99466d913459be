"""The other tests that fail in the same jobs as a test or a cluster."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from history.expressions import Among
from history.models import Failure, Repository, Test

# Two flaky tests meet by chance now and then. Companions share a good part of all the runs in which
# either failed.
LEAST_RUNS_TOGETHER = 2
LEAST_SHARE_TOGETHER = 1 / 3
MOST_COMPANIONS = 10
MOST_CANDIDATES = 100  # whose other failures are read


@dataclass(frozen=True)
class Companion:
    test: Test
    together: int  # runs in which it failed in the same job
    of: int  # runs in which ours failed


def find_companions(
    repository: Repository, our_failures: QuerySet[Failure], all_failures: QuerySet[Failure]
) -> list[Companion]:
    """Return the other tests that often failed in a job beside one of our failures. Incidents don't count."""
    current_ids = Test.objects.joined_in(repository)
    our_test_ids = set()
    run_of_job = {}
    ours = our_failures.filter(job__is_incident=False)
    for job_id, run_id, test_id in ours.values_list("job", "job__attempt__run", "test"):
        our_test_ids.add(current_ids.get(test_id, test_id))
        run_of_job[job_id] = run_id
    our_runs = set(run_of_job.values())

    runs_together = defaultdict(set)  # by test id
    in_our_jobs = Failure.objects.counted().filter(Among("job", run_of_job)).exclude(test=None)
    for job_id, stored_id in in_our_jobs.values_list("job", "test"):
        test_id = current_ids.get(stored_id, stored_id)
        if test_id not in our_test_ids:
            runs_together[test_id].add(run_of_job[job_id])

    least_runs = max(LEAST_RUNS_TOGETHER, LEAST_SHARE_TOGETHER * len(our_runs))
    candidates = [test_id for test_id, runs in runs_together.items() if len(runs) >= least_runs]
    candidates.sort(key=lambda test_id: (-len(runs_together[test_id]), test_id))
    candidates = candidates[:MOST_CANDIDATES]

    their_runs = _runs_failed_in(all_failures.filter(job__is_incident=False), candidates, current_ids)
    tests = Test.objects.in_bulk(candidates)
    companions = []
    for test_id in candidates:
        together = len(runs_together[test_id])
        if together >= LEAST_SHARE_TOGETHER * len(our_runs | their_runs[test_id]):
            companions.append(Companion(tests[test_id], together, len(our_runs)))
    return companions[:MOST_COMPANIONS]


def _runs_failed_in(
    failures: QuerySet[Failure], test_ids: list[int], current_ids: dict[int, int]
) -> defaultdict[int, set[int]]:
    """Return, by test id, the runs in which each of these tests failed under any of its names."""
    all_ids = list(test_ids)
    for old_id, current_id in current_ids.items():
        if current_id in test_ids:
            all_ids.append(old_id)
    runs = defaultdict(set)
    for test_id, run_id in failures.filter(test__in=all_ids).values_list("test", "job__attempt__run"):
        runs[current_ids.get(test_id, test_id)].add(run_id)
    return runs
