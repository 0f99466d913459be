"""The loader reads few jobs, and must give what reading every job would."""

from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.stats.assessment import Assessment
from analysis.stats.timeline import Timeline
from analysis.stats.tries import PassedTry, PassSource
from analysis.stats.verdicts import OtherTests, judge
from history import store
from history.models import Job, PassSummary
from history.packing import IdSet
from history.timelines.attempt_table import SetColumn
from history.timelines.job_runs import JobRunLoader
from history.timelines.loader import TimelineLoader
from history.timelines.summaries import rebuild_pass_summaries
from tests.analysis.stats.hand_made import ListedPasses
from tests.builders import TIMEOUT, History
from tests.history.random_history import RandomHistory


def rebuild(repository):
    rebuild_pass_summaries(repository, list(repository.pending_updates.all()))
    repository.pending_updates.all().delete()


def conclusions(assessment):
    failures = assessment.timeline.failures
    return {
        "state": (assessment.state, assessment.state_since, assessment.progress),
        "rates": {fingerprint: flake.rate for fingerprint, flake in assessment.flakes.items()},
        "evidence": [(each.failure.info.id, each.proof, each.at) for each in assessment.evidence],
        "verdicts": [judge(failure, assessment, lambda: OtherTests(0)) for failure in failures],
        "flakes": [assessment.is_flake(failure) for failure in failures],
    }


def loaded(history):
    return [
        conclusions(each.assessment) for each in TimelineLoader(history.repository).histories(history.tests)
    ]


def from_every_job(history):
    """The rules, given every pass of the repository from the start."""
    job_runs = JobRunLoader(history.repository)
    jobs = list(Job.objects.select_related("test_set"))
    job_runs.load([job.pk for job in jobs])
    unnamed = {0: None, 1: PassSource.IMPLIED, 2: PassSource.ASSUMED}
    found = []
    for test in TimelineLoader(history.repository).histories(history.tests):
        passes = []
        for job in jobs:
            if IdSet.unpack(job.test_set.ran).holds(test.test_id):
                passes.append(PassedTry(job_runs.by_job[job.pk]))
            elif job.implied_passes and not IdSet.unpack(job.test_set.skipped).holds(test.test_id):
                passes.append(PassedTry(job_runs.by_job[job.pk], unnamed[job.implied_passes]))
        now = max(job.finished_at for job in jobs).timestamp()
        every_pass = ListedPasses(passes, {job.variant_id for job in jobs}, now)
        timeline = Timeline(test.assessment.timeline.failures, passes, every_pass, job_runs.runs.reverts)
        found.append(conclusions(Assessment(timeline, now)))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_summaries_give_what_every_job_would(db, seed):
    history = RandomHistory(seed)
    history.grow(60)
    rebuild(history.repository)
    history.grow(20)
    assert loaded(history) == from_every_job(history)


@pytest.mark.parametrize(("seed", "shards"), [(3, 1), (4, 2)])
def test_it_makes_no_difference_when_or_whether_summaries_were_built(db, seed, shards):
    history = RandomHistory(seed, shards)
    for _ in range(5):
        rebuild(history.repository)
        history.grow(14)
    history.tell_commits("main")
    partly_built = loaded(history)
    rebuild(history.repository)
    assert loaded(history) == partly_built

    PassSummary.objects.all().delete()
    history.repository.pending_updates.create(is_everything=True)
    assert loaded(history) == partly_built
    rebuild(history.repository)
    assert loaded(history) == partly_built


def test_a_verdict_loads_no_more_jobs_when_history_is_longer(db):
    history = History()
    history.flake(clean=1)
    test = history.test()

    def jobs_loaded():
        loader = TimelineLoader(history.repository)
        [found] = loader.histories([test.pk])
        conclusions(found.assessment)
        return (
            len(loader.job_runs.by_job),
            len(loader.job_runs.runs.by_id),
            found.assessment.progress.clean_runs,
        )

    history.main(times=2)
    history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    jobs, runs, clean_runs = jobs_loaded()
    history.main(times=10)
    history.summarise()
    assert jobs_loaded() == (jobs, runs, clean_runs + 10)


def test_a_run_that_moves_to_another_day_counts_once(db):
    history = History()
    run = history.main().run
    history.summarise()
    earlier = run.created_at - timedelta(days=2)
    store.record_run(history.repository, run.key, created_at=earlier, from_github=True)
    history.summarise()
    assert list(PassSummary.objects.values_list("day", flat=True)) == [earlier.date()]


def test_the_passes_of_a_period_long_ago_are_read_without_the_days_after_it(db):
    history = History(days_ago=60)
    old = [history.main() for _ in range(3)]
    history.now += timedelta(days=40)
    history.main(times=2)
    history.rerun(history.main({"test_pay": TIMEOUT}))
    [found] = TimelineLoader(history.repository).histories([history.test().pk])
    timeline = found.assessment.timeline

    with CaptureQueriesContext(connection) as queries:
        passes = timeline.first_passes(timeline.variants, 0, old[1].finished_at.timestamp())
    assert passes.run_id.tolist() == [old[0].run_id, old[1].run_id]
    assert old[1].finished_at.date().isoformat() in queries[-1]["sql"]
    assert len(timeline.first_passes(timeline.variants).run_id) == 5


@pytest.mark.parametrize("seed", range(20))
def test_a_column_of_sets_survives_joining_dropping_and_packing(seed):
    random = np.random.default_rng(seed)
    holds = random.random((12, 9)) < 0.6
    sets = [IdSet.of(np.flatnonzero(row)) for row in holds]
    is_kept = random.random(12) < 0.7
    joined = SetColumn.concatenate([SetColumn.of(sets[:5]), SetColumn.of(sets[5:])], [5, 7])
    column = SetColumn.unpack(joined.select(is_kept).pack())
    for test_id in range(9):
        assert column.holds_any([test_id], is_kept.sum()).tolist() == holds[is_kept, test_id].tolist()
