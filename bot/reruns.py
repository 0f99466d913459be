"""Re-runs the failed jobs of a run that only flakes or the infrastructure made red. We never ask twice."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from bot.models import Rerun
from github_api.client import Client
from github_api.connections import client_for
from github_api.errors import NotFound, Paused, Refused
from history import outbox
from history.automation import record_automation
from history.models import Attempt, AutomationEvent, Repository
from history.store.rows import lock_repository
from verdicts.answers import count_by_verdict
from verdicts.run_detail import load_pull
from work_queue.models import OutboxItem
from work_queue.queue import Postponed

BUDGET_PERIOD = timedelta(days=1)
# A run that a label starts ends within minutes. One that awaits approval may never start.
OTHER_RUN_AWAITED_FOR = timedelta(hours=1)
RECHECK_AFTER = timedelta(minutes=1)


def consider(item: OutboxItem) -> None:
    """The outbox's handler for an attempt that has ended."""
    attempt = Attempt.objects.select_related("run__repository", "run__pull").filter(pk=item.key).first()
    if attempt is None or attempt.run.repository.rerun_mode == Repository.Mode.OFF:
        return
    client = client_for(attempt.run.repository)

    earlier = Rerun.objects.filter(attempt=attempt).first()
    if earlier:
        if earlier.state == Rerun.State.INTENDED:
            _check_whether_it_started(client, earlier, attempt)
        return

    reason = _reason_to_rerun(attempt, item.created_at)
    if not reason or not _is_still_newest(client, attempt):
        return
    rerun = _reserve_rerun(attempt, reason)
    if rerun:
        _ask_github(client, rerun, attempt, reason)


def _check_whether_it_started(client: Client, rerun: Rerun, attempt: Attempt) -> None:
    """We never learned whether GitHub heard us. Asking again could re-run twice, so we only look."""
    run = client.get(f"actions/runs/{attempt.run.key}")
    if run["run_attempt"] > attempt.number:
        _record_result(rerun, attempt, Rerun.State.STARTED, "We asked for a re-run, and one has started.")


def _reason_to_rerun(attempt: Attempt, queued_at: datetime) -> str:
    """Say why the attempt deserves a re-run. Returns "" if it doesn't, and raises Postponed if not yet."""
    run = attempt.run
    # A cancelled run was stopped on purpose, and a merge queue has moved on by now.
    if not run.pull or run.pull.closed_at or attempt.conclusion != "failure" or run.event == "merge_group":
        return ""

    assessment = None
    is_other_run_under_way = False
    for detail in load_pull(run.repository, run.pull).runs:
        is_same_workflow = detail.run.workflow == run.workflow and detail.run.event == run.event
        if is_same_workflow and detail.assessment.is_waiting:
            is_other_run_under_way = True
        if detail.run == run and detail.last_attempt_number == attempt.number:
            assessment = detail.assessment
    if assessment is None or not assessment.deserves_rerun:
        return ""
    # In a concurrency group, a re-run would cancel that run.
    if is_other_run_under_way:
        if timezone.now() - queued_at > OTHER_RUN_AWAITED_FOR:
            return ""
        raise Postponed(timezone.now() + RECHECK_AFTER, "Another run of this workflow is under way.")
    return f"Nothing failed but {count_by_verdict(assessment)}."


def _is_still_newest(client: Client, attempt: Attempt) -> bool:
    """Ask GitHub, since a push or a person's re-run may not have reached us yet."""
    assert attempt.run.pull
    pull = client.get(f"pulls/{attempt.run.pull.number}")
    if pull["state"] != "open" or pull["head"]["sha"] != attempt.run.sha:
        return False
    run = client.get(f"actions/runs/{attempt.run.key}")
    return bool(run["run_attempt"] == attempt.number and run["status"] == "completed")


@transaction.atomic
def _reserve_rerun(attempt: Attempt, reason: str) -> Rerun | None:
    """Take a re-run from the budget. Returns None if nothing is to be asked of GitHub."""
    repository = attempt.run.repository
    lock_repository(repository.pk)
    if Rerun.objects.filter(attempt=attempt).exists():
        return None
    over_budget = _why_over_budget(attempt)
    if over_budget:
        _record(attempt, passed=False, reason=f"{reason} {over_budget}")
        return None
    if repository.rerun_mode == Repository.Mode.DRY_RUN:
        Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.DRY_RUN)
        _record(attempt, passed=True, reason=reason)
        return None
    return Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.INTENDED)


def _why_over_budget(attempt: Attempt) -> str:
    """Say which budget is spent. Returns "" if none is. Dry runs have budgets of their own."""
    repository = attempt.run.repository
    if repository.rerun_mode == Repository.Mode.DRY_RUN:
        counted_states = [Rerun.State.DRY_RUN]
    else:
        counted_states = [Rerun.State.INTENDED, Rerun.State.STARTED]
    reruns = Rerun.objects.filter(repository=repository, state__in=counted_states)
    if reruns.filter(attempt__run=attempt.run).count() >= repository.reruns_per_run:
        return "This run has had all its re-runs."
    if reruns.filter(at__gt=timezone.now() - BUDGET_PERIOD).count() >= repository.reruns_per_day:
        return "The day's re-runs are spent."
    return ""


def _ask_github(client: Client, rerun: Rerun, attempt: Attempt, reason: str) -> None:
    try:
        client.post(f"actions/runs/{attempt.run.key}/rerun-failed-jobs")
    except Paused:
        rerun.delete()  # a rate limit means that nothing was done
        raise
    except (Refused, NotFound) as error:
        _record_result(rerun, attempt, Rerun.State.REFUSED, f"{reason} {error}")
    else:
        _record_result(rerun, attempt, Rerun.State.STARTED, reason)


@transaction.atomic
def _record_result(rerun: Rerun, attempt: Attempt, state: Rerun.State, reason: str) -> None:
    rerun.state = state
    rerun.save(update_fields=["state"])
    _record(attempt, passed=state == Rerun.State.STARTED, reason=reason)
    if attempt.run.pull:
        outbox.pull_changed(attempt.run.pull)


def _record(attempt: Attempt, *, passed: bool, reason: str) -> None:
    repository = attempt.run.repository
    record_automation(
        repository,
        AutomationEvent.Kind.RERUN,
        attempt.run,
        attempt.number,
        passed=passed,
        reason=reason,
        is_dry_run=repository.rerun_mode == Repository.Mode.DRY_RUN,
    )
