"""A test's or a cluster's history as one observation a job. See docs/insights.md."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from analysis.stats.assessment import Assessment
from analysis.stats.rates import Rate
from analysis.stats.timeline import Fail, Site


class Trial(NamedTuple):
    """A job that ran the tests in question. Ten that fail in it are one observation, not ten."""

    site: Site
    failed: bool = False  # in one of the ways in question
    flaked: bool = False  # and that was a flake
    is_first: bool = True  # of its run and variant


def trials_of(assessments: Iterable[Assessment], fingerprints: Collection[int] | None = None) -> list[Trial]:
    """In the order that they finished. `fingerprints` are the ways in question; None for all."""
    by_job: dict[int, Trial] = {}
    for assessment in assessments:
        firsts = set(assessment.timeline.first_tries)
        for each in assessment.timeline.tries:
            site = each.site
            if isinstance(each, Fail) and (fingerprints is None or each.fault.fingerprint in fingerprints):
                trial = Trial(site, True, assessment.is_flake(each), each in firsts)
                by_job[site.job] = max(trial, by_job.get(site.job, trial), key=lambda it: it[1:])
            elif site.job not in by_job:
                by_job[site.job] = Trial(site, is_first=each in firsts)
    return sorted(
        by_job.values(), key=lambda trial: (trial.site.finished, trial.site.run, trial.site.job_name)
    )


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
