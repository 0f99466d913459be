"""Loads the circumstances of a flake's jobs, and finds its hints with `analysis.stats.hints`."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.results import Outcome
from analysis.stats.circumstances import JobEnvironment, Span, find_candidates
from analysis.stats.hints import ABSENT, PRESENT, Candidate, Factor, Hint, find_hints
from analysis.stats.observations import Observation, while_it_flaked
from analysis.stats.order import order_candidates, sample_for_order
from analysis.wording import count
from history.expressions import Among, Seconds
from history.models import Attempt, Failure, Job, Repository, Test
from history.queries.insights.reports import find_in_reports, is_one_of
from history.queries.insights.subject import SubjectHistory

MOST_OBSERVATIONS = 5000  # the newest; a cause that needs more to show is too weak to chase
MOST_JOBS = 15_000  # an observation of a sharded job has to load all its shards
FLAKES_TO_COUNT_SHARDS = 30
LEAST_FLAKES = 2
# With fewer, even a flake that strikes on only one of two platforms may earn no hint.
FLAKES_TO_TELL = 12
_FACTOR_NAMES = {
    Factor.OS: "operating systems",
    Factor.MATRIX: "matrix values",
    Factor.RUNNER: "runners",
    Factor.SHARED_HOST: "other jobs on the same machine",
    Factor.CONCURRENCY: "other runs at the same time",
    Factor.IMAGE: "runner images",
    Factor.ORDER: "the order of tests",
}


class Causes(NamedTuple):
    hints: list[Hint]
    earlier_test_ids: list[int]  # of the tests that order hints name
    until: float  # no job that started later was looked at
    flakes: int  # first tries that flaked, and could be compared
    factors: list[Factor]  # those that differed between the jobs, so that they could have earned a hint

    @property
    def why_no_hints(self) -> str:
        """Say what it means that there are no hints, which is seldom that nothing is to be found."""
        if self.flakes < FLAKES_TO_TELL:
            return (
                "Too few flakes to tell whether a platform, a runner or the order of tests matters. "
                f"That takes about {FLAKES_TO_TELL} that we can compare, and we have {self.flakes or 'none'}."
            )
        if not self.factors:
            return "We can't tell: as far as we know, its jobs all ran in the same circumstances."
        compared = ", ".join(_FACTOR_NAMES[factor] for factor in self.factors)
        return f"Nothing stands out from chance in {count(self.flakes, 'flake')}. We compared: {compared}."


def find_causes(history: SubjectHistory) -> Causes:
    """Compare the jobs in which it flaked with the others from the same time."""
    flakes = list(filter(_is_comparable, history.observations.failures))
    until = max((flake.job.attempt_finished for flake in flakes), default=0)
    if len(flakes) < LEAST_FLAKES:
        return Causes([], [], until, len(flakes), [])

    since = min(min(flake.job.commit_time, flake.job.finished) for flake in flakes)
    limit = min(MOST_OBSERVATIONS, MOST_JOBS // count_shards(flakes))
    first_tries = history.observations.load_first_tries(since, until, limit)
    observations = while_it_flaked(list(filter(_is_comparable, first_tries)))
    flakes_compared = sum(observation.flaked for observation in observations)
    if flakes_compared < LEAST_FLAKES:
        return Causes([], [], until, flakes_compared, [])

    candidates = _environment_candidates(history.repository, observations)
    candidate_by_earlier_test = _order_candidates(history, observations)
    candidates += candidate_by_earlier_test.values()
    hints = find_hints(observations, candidates)

    named_tests = {hint.value for hint in hints if hint.factor is Factor.ORDER}
    earlier_test_ids = []
    for test_id, candidate in candidate_by_earlier_test.items():
        if candidate.value in named_tests:
            earlier_test_ids.append(test_id)
    return Causes(hints, earlier_test_ids, until, flakes_compared, _factors_that_differ(candidates))


def _factors_that_differ(candidates: list[Candidate]) -> list[Factor]:
    factors = []
    for candidate in candidates:
        has_both_sides = PRESENT in candidate.exposure and ABSENT in candidate.exposure
        if has_both_sides and candidate.factor not in factors:
            factors.append(candidate.factor)
    return factors


def count_shards(flakes: list[Observation]) -> int:
    """Return the most jobs that one variant had in an attempt of the latest flakes.

    One attempt wouldn't tell: a re-run, or a run that is still being uploaded, has only some of its shards.
    """
    attempt_ids = {flake.job.attempt_id for flake in flakes[-FLAKES_TO_COUNT_SHARDS:]}
    variants = {flake.job.variant for flake in flakes}
    # Asked for the variants too, SQLite would read all of their jobs.
    jobs = Counter(Job.objects.filter(Among("attempt", attempt_ids)).values_list("attempt", "variant"))
    return max((shards for (_, variant), shards in jobs.items() if variant in variants), default=1)


def _is_comparable(observation: Observation) -> bool:
    # We know nothing of the circumstances of a report that fits no job.
    return observation.is_fair and observation.job.is_matched


def _environment_candidates(repository: Repository, observations: list[Observation]) -> list[Candidate]:
    environments = _read_environments(observations)
    start = min(environment.started for environment in environments)
    at_the_same_time = {
        "finished_at__gte": datetime.fromtimestamp(start, UTC),
        "started_at__lte": datetime.fromtimestamp(environments[-1].finished, UTC),
    }
    attempts = Attempt.objects.filter(run__repository=repository, **at_the_same_time)
    runs = map(Span._make, attempts.values_list("run__key", Seconds("started_at"), Seconds("finished_at")))
    if not any(environment.host for environment in environments):
        return find_candidates(environments, runs, hosts={})

    jobs = Job.objects.filter(variant__repository=repository, **at_the_same_time)
    host_of_runner, spans_by_host = _read_hosts(jobs)
    for index, environment in enumerate(environments):
        if not environment.host:
            environments[index] = environment._replace(host=host_of_runner.get(environment.runner, ""))
    return find_candidates(environments, runs, spans_by_host)


def _read_environments(observations: list[Observation]) -> list[JobEnvironment]:
    job_runs = {observation.job.id: observation.job for observation in observations}
    rows = Job.objects.filter(Among("pk", job_runs)).values_list(
        "pk",
        Seconds("started_at"),
        "variant__workflow",
        "variant__name",
        "runner_name",
        "runner_host",
        "os",
        "image_version",
    )
    by_job = {}
    for pk, started, workflow, variant, runner, host, os, image in rows:
        job = job_runs[pk]
        by_job[pk] = JobEnvironment(
            job.run, started, job.finished, workflow, variant, runner, host, os, image
        )
    return [by_job[pk] for pk in job_runs]


def _read_hosts(jobs: QuerySet[Job]) -> tuple[dict[str, str], dict[str, list[Span]]]:
    """Return each self-hosted runner's host, and when each host was busy.

    Only a log names the host, but a runner stays on it, so one log speaks for all the runner's jobs.
    """
    jobs = jobs.exclude(runner_name__startswith="GitHub Actions").exclude(runner_name="")
    rows = list(jobs.values_list("runner_name", "runner_host", Seconds("started_at"), Seconds("finished_at")))
    host_of_runner = {runner: host for runner, host, _, _ in rows if host}
    spans_by_host = defaultdict(list)
    for runner, logged_host, started, finished in rows:
        host = logged_host or host_of_runner.get(runner)
        if host:
            spans_by_host[host].append(Span(runner, started, finished))
    return host_of_runner, spans_by_host


def _order_candidates(history: SubjectHistory, observations: list[Observation]) -> dict[int, Candidate]:
    """Return candidates among the tests that ran before ours. For a cluster, ours is the most hit."""
    sample = sample_for_order(observations)
    if not history.tests or not sample:
        return {}
    our_ids = history.loader.names_of(history.tests[0].pk)
    ids_of_all_ours = []
    for test in history.tests:
        ids_of_all_ours += history.loader.names_of(test.pk)

    # What ran before our test says nothing of a job in which only another of the cluster's tests failed.
    jobs_failed_in = set(Failure.objects.filter(test__in=our_ids).values_list("job", flat=True))
    index_of_job = {}
    for index in reversed(sample):
        observation = observations[index]
        if not observation.failed or observation.job.id in jobs_failed_in:
            index_of_job[observation.job.id] = index

    earlier_tests = {}
    # A log may name only the failures, or name them last.
    for report in find_in_reports(list(index_of_job), our_ids, with_logs=False):
        position = report.indexes[0]
        test_ids = report.tries.test_ids[:position]
        has_run = report.tries.outcomes[:position] != Outcome.SKIPPED
        earlier_tests[index_of_job[report.job_id]] = test_ids[has_run & ~is_one_of(test_ids, ids_of_all_ours)]
    return order_candidates(observations, earlier_tests, name_of=lambda pk: Test.objects.get(pk=pk).name)
