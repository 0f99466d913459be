"""One test or one cluster, and all that can be asked about it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Q, QuerySet

from analysis.repeat_commands import repeat_command
from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.enums import State
from analysis.stats.hints import Hint
from analysis.stats.kinds import Kind, likely_kind
from analysis.stats.observations import Observation, observations_of, rate_of
from analysis.stats.rates import Rate, runs_to_see
from history.models import Cluster, Failure, Test, Variant
from history.queries.insights.causes import Causes, find_causes
from history.queries.insights.companions import Companion, find_companions
from history.queries.insights.costs import Cost, find_cost
from history.queries.insights.durations import Durations, find_durations
from history.queries.insights.fixes import Fix, find_fix
from history.queries.insights.origins import Rise, Suspects, dated_rise, find_suspects
from history.queries.insights.owners import owners_of
from history.queries.window import Scope
from history.timelines.loader import JOB_FAILURES, TimelineLoader

# A cluster's passes are those of the tests that it hit most. One outage can hit thousands.
MOST_TESTS = 12


@dataclass(frozen=True)
class VariantRate:
    variant: Variant
    rate: Rate


@dataclass(frozen=True)
class Repeat:
    command: str | None  # None where we don't know the test's runner
    repeats: int  # enough to see it with 99% probability, if it flakes as often as in CI
    test: Test
    earlier_tests: tuple[Test, ...]


def of_test(test: Test, scope: Scope) -> "Insights":
    return Insights(test.joined_to or test, scope)


def of_cluster(cluster: Cluster, scope: Scope) -> "Insights":
    return Insights(cluster.merged_into or cluster, scope)


class Insights:
    """Rates, cost, companions and durations keep to the scope; the rest looks at all history.

    `owners`, `kind`, `cost` and `companions` take a few small queries. The others share one
    load of the tests' timelines, and `hints`, `repeat` and `durations` also open a sample of reports.
    """

    def __init__(self, subject: Test | Cluster, scope: Scope) -> None:
        self._subject, self._scope, self._repository = subject, scope, scope.repository

    @cached_property
    def owners(self) -> tuple[str, ...]:
        found = owners_of(self._repository, self._tests)
        return tuple(dict.fromkeys(owner for owners in found.values() for owner in owners))

    @cached_property
    def kind(self) -> Kind | None:
        """Of its commonest way of flaking, or of failing if it never flaked."""
        ways = self._failures.values_list("cause", "fingerprint__exception", "fingerprint__title")
        counted = ways.annotate(flakes=Count("pk", Q(is_flake=True)), failures=Count("pk"))
        way = counted.order_by("-flakes", "-failures", "fingerprint__title").first()
        return likely_kind(Cause(way[0]), f"{way[1]} {way[2]}") if way else None

    @cached_property
    def cost(self) -> Cost:
        return find_cost(self._failures.filter(self._in_scope))

    @cached_property
    def companions(self) -> list[Companion]:
        """The tests that fail together with it."""
        every = Failure.objects.counted().filter(self._in_scope)
        return find_companions(self._repository, self._failures.filter(self._in_scope), every)

    @cached_property
    def rate(self) -> Rate:
        """For a cluster: of the jobs that ran its tests, those in which it flaked."""
        return rate_of(self._scoped_observations)

    @cached_property
    def rate_by_variant(self) -> list[VariantRate]:
        """The highest first."""
        observations = defaultdict(list)
        for observation in self._scoped_observations:
            observations[observation.job.variant].append(observation)
        variants = (
            Variant.objects.filter(pk__in=list(observations))
            .defer("known_tests")
            .order_by("workflow", "name")
        )
        rates = (VariantRate(variant, rate_of(observations[variant.pk])) for variant in variants)
        return sorted(rates, key=lambda each: -each.rate.value)

    @cached_property
    def suspects(self) -> Suspects | None:
        """For a test: of the way of failing that matters now. None if it isn't on a tracked branch."""
        if isinstance(self._subject, Cluster):
            return find_suspects(self._loader, self._observations)
        rows = self._subject.failure_modes.order_by("-flakes", "-last_at")
        ways = list(rows.values_list("state", "fingerprint__cluster", "fingerprint"))
        if not ways:
            return None
        urgency = [State.BROKEN, State.FLAKY, State.RESOLVED, State.HEALTHY]
        _, pressing, _ = min(ways, key=lambda way: urgency.index(State(way[0])))
        alike = {fingerprint for _, cluster, fingerprint in ways if cluster == pressing}
        return find_suspects(self._loader, observations_of(self._assessments, alike))

    @cached_property
    def rise(self) -> Rise | None:
        return dated_rise(self._observations)

    @cached_property
    def fix(self) -> Fix | None:
        """Progress toward being resolved. None if no test ever flaked this way."""
        return find_fix(self._assessments[: len(self._tests)], self._fingerprints, self._subject.fix_sha)

    @property
    def hints(self) -> list[Hint]:
        return self._causes.hints

    @cached_property
    def repeat(self) -> Repeat | None:
        """For a cluster: the test that it hit most. None if that never flaked."""
        if not self._tests or not (rate := self._rate_where_it_flakes()):
            return None
        test, earlier = self._tests[0], self._causes.earlier_tests
        repeats = runs_to_see(rate.low)
        command = repeat_command(test.identity, repeats, [each.identity for each in earlier])
        return Repeat(command, repeats, test, tuple(earlier))

    @cached_property
    def durations(self) -> Durations | None:
        """For a cluster: of the test that it hit most."""
        if not self._tests:
            return None
        return find_durations(self._scoped_observations, self._loader.names_of(self._tests[0].pk))

    def _rate_where_it_flakes(self) -> Rate | None:
        flakes = self._assessments[0].flakes.items()
        rates = (flake.rate for pk, flake in flakes if self._fingerprints is None or pk in self._fingerprints)
        return max(rates, key=lambda rate: rate.flakes, default=None)

    @cached_property
    def _failures(self) -> QuerySet[Failure]:
        if isinstance(self._subject, Cluster):
            return Failure.objects.counted().filter(fingerprint__in=self._subject.fingerprints.all())
        names = [self._subject.pk, *self._subject.aliases.values_list("pk", flat=True)]
        return Failure.objects.counted().filter(test__in=names)

    @cached_property
    def _fingerprints(self) -> set[int] | None:
        subject = self._subject
        return (
            set(subject.fingerprints.values_list("pk", flat=True)) if isinstance(subject, Cluster) else None
        )

    @cached_property
    def _test_ids(self) -> list[int]:
        """The most hit first. `JOB_FAILURES` may be among them."""
        if isinstance(self._subject, Test):
            return [self._subject.pk]
        joined, hits = Test.objects.joined_in(self._repository), Counter[int]()
        for test, count in self._failures.values_list("test").annotate(Count("pk")).order_by("test"):
            hits[joined.get(test, test or JOB_FAILURES)] += count
        return [test for test, _ in hits.most_common(MOST_TESTS)]

    @cached_property
    def _tests(self) -> list[Test]:
        if isinstance(self._subject, Test):
            return [self._subject]
        found = Test.objects.in_bulk(self._test_ids)
        return [found[pk] for pk in self._test_ids if pk in found]

    @cached_property
    def _loader(self) -> TimelineLoader:
        return TimelineLoader(self._repository)

    @cached_property
    def _assessments(self) -> list[Assessment]:
        """In the order of `_tests`, with the failures that have no test last."""
        found = {subject.test_id: subject.assessment for subject in self._loader.histories(self._test_ids)}
        return [found[pk] for pk in sorted(self._test_ids, key=lambda pk: pk == JOB_FAILURES)]

    @cached_property
    def _observations(self) -> list[Observation]:
        return observations_of(self._assessments, self._fingerprints, self._failures_of_other_tests())

    def _failures_of_other_tests(self) -> list[Observation]:
        if len(self._test_ids) < MOST_TESTS:
            return []
        job_runs = self._loader.job_runs
        loaded = [name for pk in self._test_ids for name in self._loader.names_of(pk)]
        others = self._failures.exclude(test__in=loaded)
        rows = set(others.values_list("job", "is_flake", "is_first_try").distinct())
        job_runs.load({job for job, _, _ in rows})
        return [
            Observation(job_runs.by_job[job], True, is_flake, is_first and job not in job_runs.pruned)
            for job, is_flake, is_first in rows
            if job in job_runs.by_job
        ]

    @cached_property
    def _in_scope(self) -> Q:
        return self._scope.run_filter("job__attempt__run__")

    @cached_property
    def _scoped_observations(self) -> list[Observation]:
        runs = set(self._scope.runs().values_list("key", flat=True))
        return [observation for observation in self._observations if observation.job.run in runs]

    @cached_property
    def _causes(self) -> Causes:
        return find_causes(self._loader, self._observations, [test.pk for test in self._tests])
