"""Loads what a brief says."""

from functools import cached_property

from django.db.models import QuerySet

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history import links
from history.models import Cluster, Failure, FailureMode, Test
from history.queries import insights
from history.queries.failure_output import FailureOutput, load_failure_output
from history.queries.failures import latest_failures, with_context
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.tests_detail import failure_modes_of

MOST_MODES = 3
FAILURES_COMPARED = 10  # of one way of failing, to see what varies


class Brief:
    """Each part is loaded when it is first read."""

    def __init__(self, subject: Test | Cluster) -> None:
        if isinstance(subject, Test):
            subject = subject.current
        else:
            subject = subject.merged_into or subject
        self.subject = subject
        self.repository = subject.repository

    @property
    def url(self) -> str:
        if isinstance(self.subject, Test):
            return links.to_test(self.repository, self.subject.pk)
        return links.to_cluster(self.repository, self.subject.pk)

    @cached_property
    def failures(self) -> QuerySet[Failure]:
        if isinstance(self.subject, Test):
            return Failure.objects.counted().filter(test__in=self.subject.all_ids())
        return Failure.objects.counted().filter(fingerprint__cluster=self.subject)

    @cached_property
    def scope(self) -> RunScope:
        """The pages' usual period, or all time if it didn't fail in that."""
        usual = RunScope(self.repository)
        if self.failures.filter(usual.run_filter("job__attempt__run__")).exists():
            return usual
        return RunScope(self.repository, days=None)

    @cached_property
    def insights(self) -> insights.Insights:
        return insights.Insights(self.subject, self.scope)

    @cached_property
    def rate(self) -> Rate:
        if isinstance(self.subject, Test):
            return PeriodStats(self.scope).rates([self.subject.pk])[self.subject.pk]
        return self.insights.rate

    @cached_property
    def first_failure(self) -> Failure | None:
        """The one that the suspects lead up to, or else the first flake, or else the first of all."""
        failures = _flakes_if_any(self.failures)
        if self.insights.suspects:
            failures = self.failures.filter(job=self.insights.suspects.first_job_id)
        return with_context(failures).order_by("at", "pk").first()

    @cached_property
    def failure_modes(self) -> list[FailureMode]:
        """A test's ways of failing, the most urgent first. A cluster has none."""
        if isinstance(self.subject, Cluster):
            return []
        modes = failure_modes_of(self.subject)
        # The others are mostly some change's own bugs, which would send a fixer the wrong way.
        flaky_or_broken = modes.exclude(state=State.HEALTHY)
        return list(flaky_or_broken[:MOST_MODES] or modes[:MOST_MODES])

    @property
    def modes_left_out(self) -> int:
        if isinstance(self.subject, Cluster):
            return 0
        return self.subject.failure_modes.count() - len(self.failure_modes)

    @cached_property
    def samples(self) -> list[list[FailureOutput]]:
        """The latest failures of each way of failing, newest first. A cluster's are all in one list."""
        groups = []
        for mode in self.failure_modes:
            failures = self.failures.filter(fingerprint__in=mode.fingerprint_ids)
            groups.append(failures if mode.state == State.BROKEN else _flakes_if_any(failures))

        samples = []
        for failures in groups or [_flakes_if_any(self.failures)]:
            latest = latest_failures(failures, FAILURES_COMPARED)
            if latest:
                samples.append([load_failure_output(self.repository, failure) for failure in latest])
        return samples


def _flakes_if_any(failures: QuerySet[Failure]) -> QuerySet[Failure]:
    flakes = failures.filter(is_flake=True)
    return flakes if flakes.exists() else failures
