"""Works out which jobs an uploaded run is still waiting for.

GitHub tells us when a run has ended. An upload doesn't, unless its sender says so. Until then, a run
waits for the jobs that usually report.
"""

from collections import Counter
from datetime import timedelta

from django.db import transaction

from history.models import Attempt, Job, Run
from history.store.rows import update_changed

# A job is usual if most of this many runs had it, so one that is removed is missed in three runs.
RUNS_COMPARED = 5
# These two bound the search for runs to compare with.
RUNS_SEARCHED = 200
SEARCHED_PERIOD = timedelta(days=90)


def update_missing_jobs(attempt: Attempt) -> None:
    """Stores the names of the jobs that have yet to report. Call it inside `updating_attempt(attempt)`."""
    attempt.refresh_from_db(fields=["missing_jobs", "is_declared_finished"])
    missing: set[str] = set()
    if not attempt.is_declared_finished and not attempt.run.from_github:
        missing = _find_missing_jobs(attempt)
    update_changed(attempt, missing_jobs=sorted(missing))


@transaction.atomic
def declare_finished(run: Run, attempt_number: int) -> None:
    """Records a sender's word that no more jobs will report for this attempt."""
    attempts = Attempt.objects.filter(run=run, number=attempt_number)
    attempts.update(is_declared_finished=True, missing_jobs=[])


def _find_missing_jobs(attempt: Attempt) -> set[str]:
    """Returns the usual jobs that no attempt has had, and the red ones that this re-run hasn't had."""
    missing = _usual_jobs(attempt.run)
    jobs = Job.objects.filter(attempt__run=attempt.run, attempt__number__lte=attempt.number)
    for name, attempt_id, is_red in jobs.order_by("attempt__number").values_list("name", "attempt", "is_red"):
        if is_red and attempt_id != attempt.pk:
            missing.add(name)
        else:
            missing.discard(name)
    return missing


def _usual_jobs(run: Run) -> set[str]:
    """Returns the names of the jobs that reported in most of the workflow's latest runs."""
    attempts = _attempts_to_compare(run)
    times_seen = Counter(Job.objects.filter(attempt__in=attempts).values_list("name", flat=True))
    return {name for name, times in times_seen.items() if times > len(attempts) / 2}


def _attempts_to_compare(run: Run) -> list[Attempt]:
    """Returns the first attempts of earlier uploaded runs whose jobs have had time to report."""
    earlier_runs = Run.objects.filter(
        repository=run.repository_id,
        workflow=run.workflow,
        created_at__range=(run.created_at - SEARCHED_PERIOD, run.created_at),
    )
    earlier_runs = earlier_runs.exclude(pk=run.pk).order_by("-created_at")
    run_ids = list(earlier_runs.values_list("pk", flat=True)[:RUNS_SEARCHED])
    first_attempts = Attempt.objects.filter(run__in=run_ids, number=1, run__from_github=False)
    earlier = list(first_attempts.select_related("run").order_by("-run__created_at", "-pk"))

    # A run that is itself still waiting for a slow job is no sign that the job was removed.
    started_in_time = run.created_at - 2 * _longest_duration(earlier)
    same_kind = []
    other_kind = []
    for attempt in earlier:
        if attempt.missing_jobs and attempt.started_at > started_in_time:
            continue
        # Some jobs run only on tracked branches, and some only for changes.
        if attempt.run.is_tracked == run.is_tracked:
            same_kind.append(attempt)
        else:
            other_kind.append(attempt)
    return (same_kind + other_kind)[:RUNS_COMPARED]


def _longest_duration(attempts: list[Attempt]) -> timedelta:
    """Returns the longest time from first to last upload among the first few attempts that are whole."""
    durations = []
    for attempt in attempts:
        if attempt.finished_at and not attempt.missing_jobs:
            durations.append(attempt.finished_at - attempt.started_at)
    return max(durations[:RUNS_COMPARED], default=timedelta())
