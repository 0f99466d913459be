"""A test's or a cluster's first tries in a scope, variant by variant."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cached_property

import numpy as np
from django.db.models import Exists, OuterRef

from analysis.stats.observations import Observation, Observations
from analysis.stats.passes import Passes
from analysis.stats.rates import Rate
from history.expressions import Among
from history.models import Job, Variant
from history.queries.window import Scope


@dataclass(frozen=True)
class VariantRate:
    variant: Variant
    rate: Rate


class ScopedTries:
    """Reads the passes of only the variants asked for, since a large matrix has a great many."""

    def __init__(self, observations: Observations, scope: Scope) -> None:
        self._observations = observations
        self._scope = scope
        self._start = datetime.fromtimestamp(0, UTC)
        if scope.first_day:
            self._start = datetime.combine(scope.first_day, time.min, UTC)

    @cached_property
    def variants(self) -> list[Variant]:
        """The variants that are known to run the tests, and that had a job in the scope.

        Those in which it flaked come first, and then they are in order of name.
        """
        variant_ids = self._observations.variants | {failure.job.variant for failure in self._failures}
        jobs_in_scope = Job.objects.filter(
            self._scope.run_filter("attempt__run__"), variant=OuterRef("pk"), finished_at__gte=self._start
        )
        variants = Variant.objects.filter(Among("pk", variant_ids), Exists(jobs_in_scope))
        by_name = variants.defer("known_tests").order_by("workflow", "name")
        return sorted(by_name, key=lambda variant: variant.pk not in self.flaky_variant_ids)

    @cached_property
    def flaky_variant_ids(self) -> set[int]:
        return {failure.job.variant for failure in self._failures if failure.flaked}

    def passes(self, variants: list[Variant]) -> Passes:
        """Return the first tries that passed in these variants, in order."""
        variant_ids = {variant.pk for variant in variants}
        passes = self._observations.first_passes(variant_ids, since=self._start.timestamp())
        return passes.select(np.isin(passes.run_id, list(self._run_ids)))

    def rates(self, variants: list[Variant]) -> list[VariantRate]:
        """Return the rate in each of these variants that ran the tests, the highest first."""
        failed_runs = defaultdict(set)
        flaky_runs = defaultdict(set)
        for failure in self._failures:
            failed_runs[failure.job.variant].add(failure.job.run_id)
            if failure.flaked:
                flaky_runs[failure.job.variant].add(failure.job.run_id)

        passed_in = self.passes(variants).variant
        rates = []
        for variant in variants:
            runs = int((passed_in == variant.pk).sum()) + len(failed_runs[variant.pk])
            if runs:
                rates.append(VariantRate(variant, Rate(len(flaky_runs[variant.pk]), runs)))
        return sorted(rates, key=lambda row: -row.rate.value)

    @cached_property
    def _run_ids(self) -> set[int]:
        return set(self._scope.runs().values_list("pk", flat=True))

    @cached_property
    def _failures(self) -> list[Observation]:
        """The first tries that failed."""
        failures = []
        for failure in self._observations.failures:
            if failure.is_first and failure.job.run_id in self._run_ids:
                failures.append(failure)
        return failures
