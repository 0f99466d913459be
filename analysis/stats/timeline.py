"""One test's history: all its failures, the passes on their commits, and counts of all other passes.

A *first try* is the test's first result in one run and variant. Wherever "runs" are counted, they are these.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.modes import FailureModes
from analysis.stats.passes import Passes, PassStore, run_keys
from analysis.stats.tries import FailedTry, PassedTry, PassSource, Try, in_order

# How far back to look for a few recent runs: a day, then a month, and only then all of the history.
RECENT_SECONDS = (24 * 3600, 30 * 24 * 3600, FOREVER)


class _FirstTries(NamedTuple):
    """The first tries of some variants, in the order that they finished."""

    since: float  # earlier ones may be missing
    finished: NDArray[np.float64]  # of passes and failures
    pass_finished: NDArray[np.float64]
    pass_commit_time: NDArray[np.float64]


class Timeline:
    """Answers the rules' questions about one test, and reads no more passes than each question needs."""

    def __init__(
        self,
        failures: Iterable[FailedTry],
        passes_on_their_commits: Iterable[PassedTry],
        store: PassStore,
        reverts: Sequence[float] = (),
    ) -> None:
        """`reverts` are the commit times of the commits that undo another, rising.

        `passes_on_their_commits` must cover each failure's own variant. Where a commit failed more than
        once, they must cover every variant in which the test has ever failed.
        """
        self.failures = sorted(failures, key=in_order)
        self.variants = store.variants
        # Matching learns from proven flakes, so it needs the timeline first, and then replaces this.
        self.modes = FailureModes()
        self._store = store
        self._reverts = reverts
        # By run and variant.
        self._failed_jobs: defaultdict[tuple[int, int], list[JobRun]] = defaultdict(list)
        for failure in self.failures:
            self._failed_jobs[failure.job.run_id, failure.job.variant].append(failure.job)

        # These tries are held as objects. All other passes stay in the store until a rule asks for them.
        self.tries_on_failed_commits: list[Try] = list(self.failures)
        self.tries_on_failed_commits += self._credible_passes(passes_on_their_commits)
        self.tries_on_failed_commits.sort(key=in_order)
        self._by_commit: defaultdict[str, list[Try]] = defaultdict(list)
        self._first_try: dict[tuple[int, int], Try] = {}  # by run and variant
        for tried in self.tries_on_failed_commits:
            self._by_commit[tried.job.tested_commit].append(tried)
            self._first_try.setdefault((tried.job.run_id, tried.job.variant), tried)
        self._first_tries_cache: dict[frozenset[int], _FirstTries] = {}

    # Single tries.

    def on_same_commit(self, failure: FailedTry) -> list[Try]:
        """Return the tries of the failure's commit, in order. See `__init__` for which variants."""
        return self._by_commit[failure.job.tested_commit]

    def is_first_try(self, failure: FailedTry) -> bool:
        """True if it is the first of its run and variant. Rates count these, so re-runs don't sway them."""
        return self._first_try[failure.job.run_id, failure.job.variant] is failure

    def same_failures(self, failure: FailedTry) -> list[FailedTry]:
        """Return the failures that match this one, itself included, up to the end of its attempt."""
        until = failure.job.attempt_finished
        same = []
        for other in self.failures:
            if other.job.finished <= until and self.modes.match(other, failure, until):
                same.append(other)
        return same

    def latest_in_a_row(self, job: JobRun, failures: Collection[FailedTry]) -> list[FailedTry]:
        """Return those of the failures that end the tries of the job's change and variant, in order."""
        in_a_row = []
        for tried in reversed(self._tries_of_change(job)):
            if not isinstance(tried, FailedTry) or tried not in failures:
                break
            in_a_row.append(tried)
        return in_a_row[::-1]

    def _tries_of_change(self, job: JobRun) -> list[Try]:
        """Return the tries of a failed job's change and variant, from its first failure to this attempt."""

        def belongs(tried: Try) -> bool:
            is_in_time = tried.job.finished <= job.attempt_finished
            return is_in_time and tried.job.variant == job.variant and job.shares_change_with(tried.job)

        tries: list[Try] = list(filter(belongs, self.failures))
        passes = self._store.load_change(job, since=tries[0].job.finished)
        tries += filter(belongs, self._credible_passes(passes))
        return sorted(tries, key=in_order)

    def load(self, passes: Passes) -> list[PassedTry]:
        """Return the tries that these rows stand for, in order."""
        return sorted(self._credible_passes(self._store.load(passes)), key=in_order)

    def has_revert(self, after: float, up_to: float) -> bool:
        """True if a commit between these two commit times undoes another."""
        return bisect_right(self._reverts, up_to) > bisect_right(self._reverts, after)

    # Passes as columns.

    def passes(self, variants: Collection[int], since: float) -> Passes:
        """Return at least the passes that finished, or whose commit landed, at `since` or later."""
        return self._with_loaded(self._passes_in_failed_runs, variants, since)

    def first_passes(
        self, variants: Collection[int], since: float = -FOREVER, until: float = FOREVER
    ) -> Passes:
        """Return the first tries that passed between two times, in the order that they finished."""
        passes = self._first_passes(variants, since, until)
        return passes.select((passes.first_finished >= since) & (passes.first_finished <= until))

    # Counts of first tries.

    def runs_between(self, variants: Collection[int], after: float, until: float) -> int:
        finished = self._first_tries(variants, after).finished
        return int(finished.searchsorted(until, "right") - finished.searchsorted(after, "right"))

    def runs_until(self, variants: Collection[int], until: float, at_most: int) -> int:
        for seconds in RECENT_SECONDS:
            runs = self.runs_between(variants, until - seconds, until)
            if runs >= at_most:
                return at_most
        return runs

    def last_run(self, variants: Collection[int], since: float, until: float) -> float:
        """Return when the last first try up to `until` finished. Before `since`, it may give `-FOREVER`."""
        finished = self._first_tries(variants, since).finished
        runs = finished.searchsorted(until, "right")
        return float(finished[runs - 1]) if runs else -FOREVER

    def has_run_between(self, since: float, until: float) -> bool:
        """True if a first try, of any variant, finished between these times."""
        if since > min(until, self._store.now):
            return False
        last = self.last_run(self.variants, since, until)
        return last > -FOREVER and last >= since

    def ran_before(self, job: JobRun) -> bool:
        """True if the test had run in another run, in any variant, when the job's attempt finished."""
        until = job.attempt_finished
        for failure in self.failures:
            if failure.job.run != job.run and failure.job.finished <= until:
                return True
        variants = self._store.variants_with_history(job)
        if not variants:
            return False
        for seconds in RECENT_SECONDS:
            passes = self.first_passes(variants, until - seconds, until)
            if ((passes.run_id != job.run_id) & (passes.last_finished <= until)).any():
                return True
        return False

    def clean_runs(
        self, variants: Collection[int], after: tuple[float, float], until: float, up_to_commit: float
    ) -> NDArray[np.float64]:
        """Return the finish times of the first tries that passed since `after`.

        `after` is a commit's time and a job's finish time. A pass counts if it is on a later commit, or on
        that commit and finished later. `until` limits its finish time, and `up_to_commit` its commit's time.
        """
        after_commit, after_time = after
        first_tries = self._first_tries(variants, after_commit)
        finished = first_tries.pass_finished
        commit_time = first_tries.pass_commit_time
        is_later = (commit_time > after_commit) | ((commit_time == after_commit) & (finished > after_time))
        return finished.compress(is_later & (finished <= until) & (commit_time <= up_to_commit))

    def _first_tries(self, variants: Collection[int], since: float) -> _FirstTries:
        wanted = frozenset(variants)
        cached = self._first_tries_cache.get(wanted)
        if cached and cached.since <= since:
            return cached
        passes = self._first_passes(wanted, since)
        failed_at = []
        for failure in self.failures:
            if failure.job.variant in wanted and self.is_first_try(failure):
                failed_at.append(failure.job.finished)
        finished = np.sort(np.concatenate([passes.first_finished, failed_at]))
        first_tries = _FirstTries(since, finished, passes.first_finished, passes.commit_time)
        self._first_tries_cache[wanted] = first_tries
        return first_tries

    def _first_passes(self, variants: Collection[int], since: float, until: float = FOREVER) -> Passes:
        return self._with_loaded(
            self._first_passes_in_failed_runs, variants, since, until
        ).first_of_each_run()

    # Runs in which the test failed. A summary can't tell their passes from their failures.

    def _with_loaded(
        self, loaded: Passes, variants: Collection[int], since: float, until: float = FOREVER
    ) -> Passes:
        """Return the store's rows, with `loaded` in place of those for the runs in which the test failed."""
        stored = self._store.summaries(self.variants.intersection(variants), since, until)
        has_failure = np.isin(run_keys(stored.run_id, stored.variant), self._failed_run_keys)
        is_wanted = np.isin(loaded.variant, list(variants))
        return Passes.concatenate([stored.select(~has_failure), loaded.select(is_wanted)])

    @cached_property
    def _failed_run_keys(self) -> NDArray[np.int64]:
        pairs = np.array(list(self._failed_jobs), np.int64).reshape(-1, 2)
        return run_keys(pairs[:, 0], pairs[:, 1])

    @cached_property
    def _passes_in_failed_runs(self) -> Passes:
        return self._in_failed_runs(self.tries_on_failed_commits)

    @cached_property
    def _first_passes_in_failed_runs(self) -> Passes:
        return self._in_failed_runs(self._first_try.values())

    def _in_failed_runs(self, tries: Iterable[Try]) -> Passes:
        passes = []
        for tried in tries:
            if isinstance(tried, PassedTry) and (tried.job.run_id, tried.job.variant) in self._failed_jobs:
                passes.append(tried)
        return Passes.of(passes)

    def _credible_passes(self, passes: Iterable[PassedTry]) -> list[PassedTry]:
        return [passed for passed in passes if self._is_credible(passed)]

    def _is_credible(self, passed: PassedTry) -> bool:
        """False if a failure in the same run and variant suggests that the pass is another job's."""
        job = passed.job
        failed_earlier = set()
        for failed_in in self._failed_jobs.get((job.run_id, job.variant), ()):
            if failed_in.attempt == job.attempt:
                return False  # another shard, or another job of the same name
            if failed_in.attempt < job.attempt:
                failed_earlier.add(failed_in.job_name)
        if passed.source is PassSource.NAMED or not failed_earlier:
            return True
        # A re-run that names no passes speaks only for the shard that it repeats.
        return job.job_name in failed_earlier
