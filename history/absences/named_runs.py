"""Reads from the pass summaries which tests the default branch's runs have named."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from django.db.models import OuterRef, Subquery

from analysis.stats.absences import RUNS_TO_BE_ABSENT, Absence, NamedResults, absences_from_names, in_both
from analysis.stats.episodes import FORGET_SECONDS
from analysis.stats.passes import branch_number
from analysis.stats.tries import PassSource
from history.expressions import Seconds
from history.models import Job, Repository
from history.packing import NOTHING, IdSet
from history.timelines import attempt_table
from history.timelines.attempt_table import MICROSECONDS, AttemptTable, SetColumn
from history.timelines.runs import RunLoader
from history.timelines.summaries import SummaryReader

# We read back a day before the time in question or, if a variant has too few runs in that, a month.
LOOK_BACK_SECONDS = (24 * 3600, 30 * 24 * 3600)
ENOUGH_RUNS = 20


class VariantRuns:
    """One variant's attempts on the default branch, by commit. If it has none there, all of its attempts."""

    def __init__(self, table: AttemptTable, default_branch: str, since: float) -> None:
        self._table = table
        commit_time = table.columns[attempt_table.COMMIT_TIME] / MICROSECONDS
        is_recent = commit_time >= since
        is_on_default = is_recent & (table.columns[attempt_table.BRANCH] == branch_number(default_branch))
        self.is_on_default = bool(is_on_default.any())
        rows = np.flatnonzero(is_on_default if self.is_on_default else is_recent)
        finished = table.columns[attempt_table.LAST_FINISHED, rows]
        self._rows = rows[np.lexsort([finished, commit_time[rows]])]
        self.commit_time = commit_time[self._rows]
        self._names_all_tests = table.names_all_tests[self._rows]
        self._is_quiet = table.columns[attempt_table.UNNAMED, self._rows] == PassSource.IMPLIED

    def results_of(self, test_ids: Collection[int]) -> NamedResults:
        has_run = self._table.ran.holds_any(test_ids, len(self._table))[self._rows]
        is_skipped = self._table.skipped.holds_any(test_ids, len(self._table))[self._rows]
        return NamedResults(
            self.commit_time, has_run, is_skipped & ~has_run, self._names_all_tests, self._is_quiet
        )

    def latest(self) -> tuple[IdSet, IdSet]:
        """Return the tests that the latest attempt ran, and those that it skipped."""
        return self._table.ran.at(self._rows[-1]), self._table.skipped.at(self._rows[-1])

    def ever_skipped(self) -> IdSet:
        return self._in_any_attempt(self._table.skipped)

    def no_longer_named(self) -> IdSet:
        """Return the tests that ran here, but not in the last few attempts that name all their tests."""
        complete_rows = self._rows[self._names_all_tests]
        if len(complete_rows) <= RUNS_TO_BE_ABSENT:
            return NOTHING
        latest = [self._table.ran.at(row) for row in complete_rows[-RUNS_TO_BE_ABSENT:]]
        return self._in_any_attempt(self._table.ran) - IdSet.union(latest)

    def _in_any_attempt(self, column: SetColumn) -> IdSet:
        return column.select(np.isin(np.arange(len(self._table)), self._rows)).in_any_row()


class NamedRuns:
    """Use it only straight after `rebuild_pass_summaries`."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._summaries = SummaryReader(repository, RunLoader(repository), summaries_are_fresh=True)
        self._cache: dict[tuple[int, float], VariantRuns] = {}

    def of_variant(self, variant_id: int, since: float) -> VariantRuns:
        """Return the variant's runs from a while before `since`."""
        since -= since % LOOK_BACK_SECONDS[0]  # so that the tests of one day share them
        if (variant_id, since) not in self._cache:
            for seconds in LOOK_BACK_SECONDS:
                table = self._summaries.tables([variant_id], since - seconds)[variant_id]
                runs = VariantRuns(table, self._repository.default_branch, since - seconds)
                if runs.commit_time.searchsorted(since) >= ENOUGH_RUNS:
                    break
            self._cache[variant_id, since] = runs
        return self._cache[variant_id, since]

    def commits_that_ran(self, test_ids: list[int], since: float) -> list[float]:
        """Return the commit times at which a run of the default branch named the test as passed or failed."""
        times = []
        for variant_id in self._variants_that_run(test_ids):
            runs = self.of_variant(variant_id, since)
            if runs.is_on_default:
                times += runs.commit_time[runs.results_of(test_ids).has_run].tolist()
        return times

    def absences(self, test_ids: list[int], since: float) -> list[Absence]:
        """Return the stretches in which none of the test's variants ran it."""
        variant_ids = self._variants_that_run(test_ids)
        if not variant_ids:
            return self._absences_of_test_that_never_ran(test_ids, since)
        newest = max(self._last_runs.get(variant_id, 0) for variant_id in variant_ids)
        shared = None
        is_on_default = False
        for variant_id in variant_ids:
            if self._last_runs.get(variant_id, 0) <= newest - FORGET_SECONDS:
                continue  # the job was renamed or removed
            runs = self.of_variant(variant_id, since)
            is_on_default |= runs.is_on_default
            own = absences_from_names(runs.results_of(test_ids))
            shared = own if shared is None else in_both(shared, own)
            if not shared:
                return []
        return shared if shared and is_on_default else []

    def _absences_of_test_that_never_ran(self, test_ids: list[int], since: float) -> list[Absence]:
        for variant_id in self._known_tests:
            runs = self.of_variant(variant_id, since)
            absences = absences_from_names(runs.results_of(test_ids))
            if absences and runs.is_on_default:
                return absences
        return []

    def _variants_that_run(self, test_ids: list[int]) -> list[int]:
        return [pk for pk, known in self._known_tests.items() if known.holds(test_ids).any()]

    @cached_property
    def _known_tests(self) -> dict[int, IdSet]:
        return self._repository.variants.order_by("pk").known_tests()

    @cached_property
    def _last_runs(self) -> dict[int, float]:
        """By variant, when its newest job finished."""
        newest = Job.objects.filter(variant=OuterRef("pk")).order_by("-finished_at")
        variants = self._repository.variants.annotate(
            at=Subquery(newest.values_list(Seconds("finished_at"))[:1])
        )
        return {pk: at or 0 for pk, at in variants.values_list("pk", "at")}
