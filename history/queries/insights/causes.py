"""Why does it flake? Loads the circumstances of trials for `analysis.stats.hints`."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.results import Outcome
from analysis.stats.circumstances import JobEnvironment, Span, find_candidates
from analysis.stats.hints import Candidate, Factor, Hint, find_hints
from analysis.stats.observations import Observation, fair_observations, while_it_lived
from analysis.stats.order import order_candidates, sample_for_order
from history.expressions import Among, Seconds
from history.models import Attempt, Failure, Job, Test
from history.queries.insights.reports import find_in_reports, is_one_of
from history.timelines.loader import TimelineLoader

MOST_OBSERVATIONS = 5000  # the newest; a cause that needs more to show is too weak to chase
_SPAN = Seconds("started_at"), Seconds("finished_at")


class Causes(NamedTuple):
    hints: list[Hint]
    earlier_tests: list[Test]  # those that order hints name


def find_causes(loader: TimelineLoader, observations: list[Observation], test_ids: list[int]) -> Causes:
    """`test_ids` are the tests in question, the most hit first."""
    observations = [
        observation
        for observation in while_it_lived(fair_observations(observations))
        if observation.job.is_matched
    ][-MOST_OBSERVATIONS:]
    if sum(observation.flaked for observation in observations) < 2:
        return Causes([], [])
    by_order = _order_candidates(loader, observations, test_ids) if test_ids else {}
    hints = find_hints(observations, [*_circumstances(loader, observations), *by_order.values()])
    named = {hint.value for hint in hints if hint.factor is Factor.ORDER}
    earlier = [pk for pk, candidate in by_order.items() if candidate.value in named]
    return Causes(hints, list(Test.objects.filter(pk__in=earlier)))


def _circumstances(loader: TimelineLoader, observations: list[Observation]) -> list[Candidate]:
    fields = ("variant__workflow", "variant__name", "runner_name", "runner_host", "os", "image_version")
    own = Job.objects.filter(Among("pk", (observation.job.id for observation in observations)))
    rows = {row[0]: row[1:] for row in own.values_list("pk", Seconds("started_at"), *fields)}
    environments = [
        JobEnvironment(job.run, rows[job.id][0], job.finished, *rows[job.id][1:]) for job, *_ in observations
    ]
    meanwhile = {
        "finished_at__gte": datetime.fromtimestamp(min(each.started for each in environments), UTC),
        "started_at__lte": datetime.fromtimestamp(environments[-1].finished, UTC),
    }
    attempts = Attempt.objects.filter(run__repository=loader.repository, **meanwhile)
    runs = map(Span._make, attempts.values_list("run__key", *_SPAN))
    if not any(each.host for each in environments):
        return find_candidates(environments, runs, {})
    host_of, hosts = _hosts(Job.objects.filter(variant__repository=loader.repository, **meanwhile))
    environments = [
        each if each.host else each._replace(host=host_of.get(each.runner, "")) for each in environments
    ]
    return find_candidates(environments, runs, hosts)


def _hosts(jobs: QuerySet[Job]) -> tuple[dict[str, str], dict[str, list[Span]]]:
    """Each runner's host, and when each host was busy. Only a log names it, but a runner stays put."""
    jobs = jobs.exclude(runner_name__startswith="GitHub Actions").exclude(runner_name="")
    rows = list(jobs.values_list("runner_name", "runner_host", *_SPAN))
    host_of = {runner: host for runner, host, _, _ in rows if host}
    hosts = defaultdict(list)
    for runner, host, started, finished in rows:
        if host := host or host_of.get(runner, ""):
            hosts[host].append(Span(runner, started, finished))
    return host_of, hosts


def _order_candidates(
    loader: TimelineLoader, observations: list[Observation], test_ids: Collection[int]
) -> dict[int, Candidate]:
    main, *_ = own = [name for test_id in test_ids for name in loader.names_of(test_id)]
    # What ran before the main test says nothing of a job in which only another of the tests failed.
    failed_in = set(Failure.objects.filter(test__in=loader.names_of(main)).values_list("job", flat=True))
    index_of = {
        observations[index].job.id: index
        for index in reversed(sample_for_order(observations))
        if not observations[index].failed or observations[index].job.id in failed_in
    }
    earlier = {}
    # A log may name only the failures, or name them last.
    for _, job, tries, indexes in find_in_reports(list(index_of), loader.names_of(main), with_logs=False):
        before = slice(indexes[0])
        ran = tries.test_ids[before][tries.outcomes[before] != Outcome.SKIPPED]
        earlier[index_of[job]] = ran[~is_one_of(ran, own)]
    return order_candidates(observations, earlier, lambda pk: Test.objects.get(pk=pk).name)
