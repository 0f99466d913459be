"""A test's or a cluster's history as one observation a job. See docs/insights.md."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from analysis.stats.assessment import Assessment
from analysis.stats.course import Site
from analysis.stats.rates import Rate
from analysis.stats.timeline import Fail


class Trial(NamedTuple):
    """A job that ran the tests in question. Ten that fail in it are one observation, not ten."""

    site: Site
    failed: bool = False  # in one of the ways in question
    flaked: bool = False  # and that was a flake
    is_first: bool = True  # of its run and variant


def trials_of(
    assessments: Sequence[Assessment], fingerprints: Collection[int] | None = None, more: Iterable[Trial] = ()
) -> list[Trial]:
    """In the order that they finished. `fingerprints` are the ways in question; None for all.

    `more` are failures of tests whose timelines weren't loaded.
    """
    passed = dict.fromkeys(site for each in assessments for site in each.timeline.passed_in())
    firsts = {site for each in assessments for site in each.timeline.passed_in(only_first_tries=True)}
    by_job = {site.job: Trial(site, False, False, site in firsts) for site in passed}
    for trial in chain(more, *(_failures(each, fingerprints) for each in assessments)):
        other = by_job.get(trial.site.job)
        if other is None or trial[1:] > other[1:]:
            by_job[trial.site.job] = trial
    return sorted(by_job.values(), key=attrgetter("site.finished", "site.run", "site.job_name"))


def _failures(assessment: Assessment, fingerprints: Collection[int] | None) -> Iterator[Trial]:
    def is_in_question(fail: Fail) -> bool:
        return fingerprints is None or fail.fault.fingerprint in fingerprints

    for fail in assessment.timeline.fails:
        failed = is_in_question(fail)
        yield Trial(
            fail.site, failed, failed and assessment.is_flake(fail), assessment.timeline.is_first_try(fail)
        )
    # What has outlived its passes counts in no rate, but still shows how old the flake is.
    for fail in assessment.evidence_of.keys() - set(assessment.timeline.fails):
        if is_in_question(fail):
            yield Trial(fail.site, True, True, is_first=False)


def rate_of(trials: Iterable[Trial]) -> Rate:
    flaked = [trial.flaked for trial in trials if trial.is_first]
    return Rate(sum(flaked), len(flaked))


def fair_trials(trials: Iterable[Trial]) -> list[Trial]:
    """Those that show whether the flake struck: no re-runs, incidents, or failures that were no flake."""
    return [
        trial
        for trial in trials
        if trial.is_first and trial.failed == trial.flaked and not trial.site.is_incident
    ]


def where_it_flaked(trials: Sequence[Trial]) -> list[Trial]:
    variants = {trial.site.variant for trial in trials if trial.flaked}
    return [trial for trial in trials if trial.site.variant in variants]


def while_it_lived(trials: Sequence[Trial]) -> list[Trial]:
    """Those on code from the oldest to the newest on which it flaked."""
    positions = [trial.site.position for trial in trials if trial.flaked]
    if not positions:
        return []
    oldest, newest = min(positions), max(positions)
    return [trial for trial in trials if oldest <= trial.site.position <= newest]
