"""A test's or a cluster's history, job by job. See docs/reference/insights.md.

A job in which something failed is an object. Passes are columns, and become objects only on request.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from analysis.stats.assessment import Assessment
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.passes import Passes, run_keys
from analysis.stats.timeline import RECENT_SECONDS
from analysis.stats.tries import PassedTry


class Observation(NamedTuple):
    """A job that ran the tests in question. Ten that fail in it are one observation, not ten."""

    job: JobRun
    failed: bool = False  # with one of the fingerprints in question
    flaked: bool = False  # and that was a flake
    is_first: bool = True  # of its run and variant

    @property
    def is_fair(self) -> bool:
        """True if it shows whether the flake struck: it is no re-run, incident or failure of another kind."""
        is_real_failure = self.failed and not self.flaked
        return self.is_first and not is_real_failure and not self.job.is_incident


class Observations:
    """The jobs that ran some tests. A failure with a fingerprint that is not in question counts as a pass."""

    def __init__(
        self,
        assessments: Sequence[Assessment],
        fingerprints: Collection[int] | None = None,
        more_failures: Iterable[Observation] = (),
    ) -> None:
        """With `fingerprints` None, all are in question. `more_failures` are of tests not assessed here."""
        self._timelines = [assessment.timeline for assessment in assessments]
        self.variants: set[int] = set()
        failed_jobs = list(more_failures)
        for assessment in assessments:
            self.variants |= assessment.timeline.variants
            failed_jobs += _observe_failures(assessment, fingerprints)

        self.failures: list[Observation] = []  # in the order that they finished
        self._other_failures: list[Observation] = []
        for observation in _one_for_each_job(failed_jobs):
            if observation.failed:
                self.failures.append(observation)
            else:
                self._other_failures.append(observation)

    def passes(self, variants: Collection[int], since: float) -> Passes:
        """Return a row for each attempt and variant that finished at `since` or later without a failure."""
        parts = [timeline.passes(variants, since) for timeline in self._timelines]
        parts.append(_as_passes(self._other_failures, variants))
        passes = Passes.concatenate(parts)

        attempt_keys = run_keys(passes.attempt_id, passes.variant)
        failed_attempts = [failure.job.attempt_id for failure in self.failures]
        failed_variants = [failure.job.variant for failure in self.failures]
        is_wanted = ~np.isin(attempt_keys, run_keys(failed_attempts, failed_variants))
        is_wanted &= passes.last_finished >= since
        _, distinct_rows = np.unique(attempt_keys[is_wanted], return_index=True)
        return passes.select(is_wanted).select(distinct_rows)

    def first_passes(self, variants: Collection[int], since: float, until: float = FOREVER) -> Passes:
        """Return a row for each run and variant whose first try had no failure, in order of finishing."""
        parts = [timeline.first_passes(variants, since, until) for timeline in self._timelines]
        first_tries = [observation for observation in self._other_failures if observation.is_first]
        parts.append(_as_passes(first_tries, variants))
        passes = Passes.concatenate(parts)

        failed_runs = []
        failed_variants = []
        for failure in self.failures:
            if failure.is_first:
                failed_runs.append(failure.job.run_id)
                failed_variants.append(failure.job.variant)
        is_wanted = ~np.isin(run_keys(passes.run_id, passes.variant), run_keys(failed_runs, failed_variants))
        is_wanted &= (passes.first_finished >= since) & (passes.first_finished <= until)
        return passes.select(is_wanted).first_of_each_run()

    def load_first_tries(self, since: float, until: float, limit: int) -> list[Observation]:
        """Return the newest `limit` first tries between two times, passed or failed, in order."""
        for seconds in RECENT_SECONDS:
            start = max(since, until - seconds)
            passes = self.first_passes(self.variants, start, until)
            if len(passes.run_id) >= limit or start == since:
                break
        newest_passes = passes.select(slice(-limit, None))

        observations = []
        for observation in self.failures + self._other_failures:
            if observation.is_first and start <= observation.job.finished <= until:
                observations.append(observation)
        for timeline in self._timelines:
            own_passes = newest_passes.select(np.isin(newest_passes.variant, list(timeline.variants)))
            for passed in timeline.load(own_passes):
                observations.append(Observation(passed.job))
        return _one_for_each_job(observations)[-limit:]


def while_it_flaked(observations: Sequence[Observation]) -> list[Observation]:
    """Return the observations on commits from the oldest to the newest on which it flaked."""
    commit_times = [observation.job.commit_time for observation in observations if observation.flaked]
    if not commit_times:
        return []
    oldest = min(commit_times)
    newest = max(commit_times)
    return [observation for observation in observations if oldest <= observation.job.commit_time <= newest]


def _observe_failures(assessment: Assessment, fingerprints: Collection[int] | None) -> Iterator[Observation]:
    timeline = assessment.timeline
    for failure in timeline.failures:
        is_in_question = fingerprints is None or failure.info.fingerprint in fingerprints
        flaked = is_in_question and assessment.is_flake(failure)
        yield Observation(failure.job, is_in_question, flaked, timeline.is_first_try(failure))

    # A flake from before retention counts in no rate, but still shows how old the problem is.
    for failure in assessment.evidence_of.keys() - set(timeline.failures):
        if fingerprints is None or failure.info.fingerprint in fingerprints:
            yield Observation(failure.job, failed=True, flaked=True, is_first=False)


def _one_for_each_job(observations: Iterable[Observation]) -> list[Observation]:
    """Keep each job's worst observation: a flake, else a failure. Return them in order of finishing."""
    by_job = {}
    for observation in sorted(observations, key=attrgetter("failed", "flaked", "is_first")):
        by_job[observation.job.id] = observation
    return sorted(by_job.values(), key=attrgetter("job.finished", "job.run", "job.job_name"))


def _as_passes(observations: Iterable[Observation], variants: Collection[int]) -> Passes:
    tries = []
    for observation in observations:
        if observation.job.variant in variants:
            tries.append(PassedTry(observation.job))
    return Passes.of(tries)
