"""A test's or a cluster's history as one observation a job. See docs/insights.md."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from analysis.stats.assessment import Assessment
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.rates import Rate
from analysis.stats.tries import FailedTry


class Observation(NamedTuple):
    """A job that ran the tests in question. Ten that fail in it are one observation, not ten."""

    job: JobRun
    failed: bool = False  # in one of the ways in question
    flaked: bool = False  # and that was a flake
    is_first: bool = True  # of its run and variant


def observations_of(
    assessments: Sequence[Assessment],
    fingerprints: Collection[int] | None = None,
    more: Iterable[Observation] = (),
) -> list[Observation]:
    """In the order that they finished. `fingerprints` are the ways in question; None for all.

    `more` are failures of tests whose timelines weren't loaded.
    """
    by_job = {}
    for assessment in assessments:
        timeline = assessment.timeline
        for passed in timeline.load(timeline.passes(timeline.variants, since=-FOREVER)):
            by_job[passed.job.id] = Observation(passed.job, is_first=False)
    for assessment in assessments:
        for passed in assessment.timeline.load_passes(assessment.timeline.variants):
            by_job[passed.job.id] = Observation(passed.job, is_first=True)
    for observation in chain(more, *(_failures(each, fingerprints) for each in assessments)):
        other = by_job.get(observation.job.id)
        if other is None or observation[1:] > other[1:]:
            by_job[observation.job.id] = observation
    return sorted(by_job.values(), key=attrgetter("job.finished", "job.run", "job.job_name"))


def _failures(assessment: Assessment, fingerprints: Collection[int] | None) -> Iterator[Observation]:
    def is_in_question(failure: FailedTry) -> bool:
        return fingerprints is None or failure.info.fingerprint in fingerprints

    for failure in assessment.timeline.failures:
        failed = is_in_question(failure)
        yield Observation(
            failure.job,
            failed,
            failed and assessment.is_flake(failure),
            assessment.timeline.is_first_try(failure),
        )
    # What has outlived its passes counts in no rate, but still shows how old the flake is.
    for failure in assessment.evidence_of.keys() - set(assessment.timeline.failures):
        if is_in_question(failure):
            yield Observation(failure.job, True, True, is_first=False)


def rate_of(observations: Iterable[Observation]) -> Rate:
    flaked = [observation.flaked for observation in observations if observation.is_first]
    return Rate(sum(flaked), len(flaked))


def fair_observations(observations: Iterable[Observation]) -> list[Observation]:
    """Those that show whether the flake struck: no re-runs, incidents, or failures that were no flake."""
    return [
        observation
        for observation in observations
        if observation.is_first
        and observation.failed == observation.flaked
        and not observation.job.is_incident
    ]


def where_it_flaked(observations: Sequence[Observation]) -> list[Observation]:
    variants = {observation.job.variant for observation in observations if observation.flaked}
    return [observation for observation in observations if observation.job.variant in variants]


def while_it_lived(observations: Sequence[Observation]) -> list[Observation]:
    """Those on code from the oldest to the newest on which it flaked."""
    commit_times = [observation.job.commit_time for observation in observations if observation.flaked]
    if not commit_times:
        return []
    oldest, newest = min(commit_times), max(commit_times)
    return [observation for observation in observations if oldest <= observation.job.commit_time <= newest]
