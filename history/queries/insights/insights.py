"""All that can be asked about one test or one cluster."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from django.db.models import Count, Q

from analysis.repeat_commands import repeat_command
from analysis.results import Cause
from analysis.stats.enums import State
from analysis.stats.hints import Hint
from analysis.stats.kinds import Kind, likely_kind
from analysis.stats.observations import Observations
from analysis.stats.rates import Rate, runs_to_see
from history.models import Cluster, Failure, FailureMode, Test
from history.queries.insights.causes import Causes
from history.queries.insights.companions import Companion, find_companions
from history.queries.insights.costs import Cost, find_cost
from history.queries.insights.durations import Durations, find_durations
from history.queries.insights.fixes import Fix, find_fix
from history.queries.insights.origins import Rise, Suspects, find_rise, find_suspects
from history.queries.insights.owners import owners_of
from history.queries.insights.ranking import Ranking, rank_suspects
from history.queries.insights.stored_hints import causes_of
from history.queries.insights.subject import SubjectHistory
from history.queries.insights.variant_rates import ScopedTries, VariantRate
from history.queries.window import Scope

VARIANTS_SHOWN = 6  # in the list of rates; durations are sampled from as many
_MOST_URGENT_FIRST = (State.BROKEN, State.FLAKY, State.RESOLVED, State.HEALTHY)


@dataclass(frozen=True)
class Repeat:
    """How to make a flake happen on one's own machine."""

    command: str | None  # None where we don't know the test's runner
    repeats: int  # enough to see it with 99% probability, if it flakes as often as in CI
    test: Test
    earlier_tests: tuple[Test, ...]


def of_test(test: Test, scope: Scope) -> "Insights":
    return Insights(test.current, scope)


def of_cluster(cluster: Cluster, scope: Scope) -> "Insights":
    return Insights(cluster.merged_into or cluster, scope)


class Insights:
    """Each insight is worked out when it is first read. Hints are read from storage where possible.

    Rates, cost, companions and durations keep to the scope. The rest ignore it.
    """

    def __init__(self, subject: Test | Cluster, scope: Scope) -> None:
        self._subject = subject
        self._scope = scope
        self._history = SubjectHistory(scope.repository, subject)
        self._is_in_scope = scope.run_filter("job__attempt__run__")

    @cached_property
    def owners(self) -> tuple[str, ...]:
        owners: list[str] = []
        for owners_of_test in owners_of(self._scope.repository, self._history.tests).values():
            owners += owners_of_test
        return tuple(dict.fromkeys(owners))

    @cached_property
    def kind(self) -> Kind | None:
        """The kind of its commonest flake, or of its commonest failure if it never flaked."""
        errors = self._history.failures.values_list("cause", "fingerprint__exception", "fingerprint__title")
        counted = errors.annotate(flakes=Count("pk", Q(is_flake=True)), failures=Count("pk"))
        commonest = counted.order_by("-flakes", "-failures", "fingerprint__title").first()
        if commonest is None:
            return None
        cause, exception, title = commonest[:3]
        return likely_kind(Cause(cause), f"{exception} {title}")

    @cached_property
    def cost(self) -> Cost:
        return find_cost(self._history.failures.filter(self._is_in_scope))

    @cached_property
    def companions(self) -> list[Companion]:
        """The tests that fail together with it. Those that a cluster hit are left out."""
        our_failures = self._history.failures.filter(self._is_in_scope)
        all_failures = Failure.objects.counted().filter(self._is_in_scope)
        return find_companions(self._scope.repository, our_failures, all_failures)

    @cached_property
    def rate(self) -> Rate:
        """For a cluster: of the jobs that ran its tests, those in which it flaked."""
        flakes = 0
        runs = 0
        for row in self.rate_by_variant:
            flakes += row.rate.flakes
            runs += row.rate.runs
        return Rate(flakes, runs)

    @cached_property
    def rate_by_variant(self) -> list[VariantRate]:
        """The rate in every variant, the highest first."""
        return self._scoped_tries.rates(self._scoped_tries.variants)

    @cached_property
    def highest_rates(self) -> list[VariantRate]:
        """The first few of `rate_by_variant`. It is quicker, as most variants that never flaked go unread."""
        tries = self._scoped_tries
        variants = tries.variants[: max(VARIANTS_SHOWN, len(tries.flaky_variant_ids))]
        return tries.rates(variants)[:VARIANTS_SHOWN]

    @property
    def variants_not_shown(self) -> int:
        return max(len(self._scoped_tries.variants) - VARIANTS_SHOWN, 0)

    @cached_property
    def suspects(self) -> Suspects | None:
        """For a test, those of the failure that matters most. None if it isn't on a tracked branch."""
        history = self._history
        if isinstance(self._subject, Cluster):
            return find_suspects(history.loader, history.observations)
        fingerprints = _most_urgent_fingerprints(self._subject)
        if not fingerprints:
            return None
        return find_suspects(history.loader, Observations(list(history.assessments.values()), fingerprints))

    @cached_property
    def suspect_ranking(self) -> Ranking | None:
        """None if there are no suspects, or if we don't know what any of them changed."""
        if not self.suspects or not self.suspects.commits:
            return None
        # The first failure has the paths of the time when it began.
        failure = self._first_failure_of_suspects
        return rank_suspects(self._scope.repository, self.suspects, failure) if failure else None

    @cached_property
    def error_of_suspects(self) -> str:
        """Which error the suspects are for. Empty unless the subject is a test that fails in several ways."""
        if isinstance(self._subject, Cluster) or self._subject.failure_modes.count() < 2:
            return ""
        failure = self._first_failure_of_suspects
        return failure.fingerprint.title if failure else ""

    @cached_property
    def rise(self) -> Rise | None:
        return find_rise(self._history.observations)

    @cached_property
    def fix(self) -> Fix | None:
        """Progress toward being resolved. None if no test ever flaked this way."""
        return find_fix(self._history)

    @cached_property
    def has_flaked(self) -> bool:
        return any(failure.flaked for failure in self._history.observations.failures)

    @cached_property
    def is_broken(self) -> bool:
        """For a cluster: whether its error has broken some test."""
        if isinstance(self._subject, Test):
            return self._subject.state == State.BROKEN
        return FailureMode.objects.filter(fingerprint__cluster=self._subject, state=State.BROKEN).exists()

    @property
    def hints(self) -> list[Hint]:
        return self._causes.hints

    @property
    def why_no_hints(self) -> str:
        """Empty if there are hints, or if it never flaked."""
        if self.hints or not self.has_flaked:
            return ""
        return self._causes.why_no_hints

    @cached_property
    def rate_while_flaky(self) -> Rate | None:
        """That of its commonest flake, or None. For a cluster, it is of the test that was hit most."""
        history = self._history
        if not history.tests:
            return None
        test = history.tests[0]
        rates = []
        for flake in history.assessments[test.pk].flakes.values():
            if history.fingerprints is None or flake.fingerprints & history.fingerprints:
                rates.append(flake.rate)
        if not rates and history.assessments[test.pk].intermittent and history.fingerprints is None:
            rates.append(history.assessments[test.pk].all_flaking.rate)
        return max(rates, key=attrgetter("flakes"), default=None)

    @cached_property
    def repeat(self) -> Repeat | None:
        """For a cluster, it runs the test that was hit most. None if that test never flaked."""
        if self.rate_while_flaky is None:
            return None
        test = self._history.tests[0]
        repeats = runs_to_see(self.rate_while_flaky.low)
        earlier_tests = tuple(Test.objects.filter(pk__in=self._causes.earlier_test_ids))
        command = repeat_command(test.identity, repeats, [earlier.identity for earlier in earlier_tests])
        return Repeat(command, repeats, test, earlier_tests)

    @cached_property
    def durations(self) -> Durations | None:
        """For a cluster, those of the test that it hit most."""
        history = self._history
        if not history.tests:
            return None
        test = history.tests[0]
        timeline = history.assessments[test.pk].timeline
        variants = [variant for variant in self._scoped_tries.variants if variant.pk in timeline.variants]
        passes = self._scoped_tries.passes(variants[:VARIANTS_SHOWN])
        return find_durations(timeline, passes, history.loader.names_of(test.pk))

    @cached_property
    def _first_failure_of_suspects(self) -> Failure | None:
        if not self.suspects:
            return None
        return self._history.failures.filter(job=self.suspects.first_job_id).order_by("pk").first()

    @cached_property
    def _scoped_tries(self) -> ScopedTries:
        return ScopedTries(self._history.observations, self._scope)

    @cached_property
    def _causes(self) -> Causes:
        return causes_of(self._history)


def _most_urgent_fingerprints(test: Test) -> set[int]:
    """Return the test's fingerprints in the cluster of its breakage, or else of its commonest live flake."""
    fingerprints_by_cluster: defaultdict[int, set[int]] = defaultdict(set)
    first_cluster_by_state: dict[str, int] = {}
    for mode in test.failure_modes.select_related("fingerprint").order_by("-flakes", "-last_at"):
        cluster_id = mode.fingerprint.cluster_id
        fingerprints_by_cluster[cluster_id] |= mode.fingerprint_ids
        first_cluster_by_state.setdefault(mode.state, cluster_id)
    for state in _MOST_URGENT_FIRST:
        if state in first_cluster_by_state:
            return fingerprints_by_cluster[first_cluster_by_state[state]]
    return set()
