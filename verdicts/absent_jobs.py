"""Notices a job that was skipped because it needs a red job. What didn't run may hide a failure.

Skipped jobs aren't stored, and GitHub doesn't say what a job needs, so we compare with green runs. In a
monorepo those differ from one another, since each job runs only when its own paths change.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, Min

from history.models import Attempt, Job, Run

# This many are loaded, to find some in which the red job ran.
GREEN_RUNS_SEARCHED = 20
# Only the latest few tell what the workflow looks like today.
GREEN_RUNS_COMPARED = 3


class _Times(NamedTuple):
    """When a variant's jobs ran in one run. It has several jobs if it is sharded."""

    last_started: datetime
    first_finished: datetime


_GreenRun = dict[int, _Times]  # by the id of each variant that ran


def count_absent_jobs(run: Run, jobs: Sequence[Job]) -> int:
    """How many jobs this run lacks that would probably have run if none had failed."""
    green_runs = _load_green_runs(run)
    red_variant_ids = {job.variant_id for job in jobs if job.is_red}
    expected: set[int] = set()
    if not red_variant_ids:
        expected = _variants_in_all(green_runs[:GREEN_RUNS_COMPARED])
    for variant_id in red_variant_ids:
        with_red_job = [green for green in green_runs if variant_id in green]
        if with_red_job:
            expected |= _variants_in_all(with_red_job)
            expected |= _variants_that_follow(variant_id, with_red_job[:GREEN_RUNS_COMPARED])
        else:
            expected |= _variants_in_all(green_runs[:GREEN_RUNS_COMPARED])
    return len(expected - {job.variant_id for job in jobs})


def _load_green_runs(run: Run) -> list[_GreenRun]:
    """The workflow's latest runs that passed at once, the newest first. Those of the same event, if any."""
    green = Attempt.objects.filter(
        run__repository=run.repository_id, run__workflow=run.workflow, number=1, conclusion="success"
    )
    green = green.exclude(finished_at=None).order_by("-finished_at")
    attempt_ids = list(green.filter(run__event=run.event).values_list("pk", flat=True)[:GREEN_RUNS_SEARCHED])
    if not attempt_ids:
        attempt_ids = list(green.values_list("pk", flat=True)[:GREEN_RUNS_SEARCHED])

    jobs = Job.objects.filter(attempt__in=attempt_ids).exclude(github_id=None)
    rows = jobs.values_list("attempt", "variant").annotate(Max("started_at"), Min("finished_at"))
    by_attempt: defaultdict[int, _GreenRun] = defaultdict(dict)
    for attempt_id, variant_id, last_started, first_finished in rows:
        by_attempt[attempt_id][variant_id] = _Times(last_started, first_finished)
    return [by_attempt[attempt_id] for attempt_id in attempt_ids]


def _variants_in_all(green_runs: list[_GreenRun]) -> set[int]:
    if not green_runs:
        return set()
    in_all = set(green_runs[0])
    for green in green_runs:
        in_all &= green.keys()
    return in_all


def _variants_that_follow(variant_id: int, green_runs: list[_GreenRun]) -> set[int]:
    """The variants that, whenever they ran, started only after this one had finished. They may need it."""
    started_after = set()
    started_before = set()
    for green in green_runs:
        for other_id, times in green.items():
            if times.last_started >= green[variant_id].first_finished:
                started_after.add(other_id)
            else:
                started_before.add(other_id)
    return started_after - started_before
