"""Re-runs the failed jobs of an attempt, if `rerun_rules` and the budget allow. We never ask twice."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from bot.models import Rerun
from bot.rerun_rules import RerunDecision, decide
from github_api.client import Client
from github_api.connections import client_for
from github_api.errors import MissingPermission, NotFound, Paused, Refused
from history import outbox
from history.automation import record_automation
from history.models import Attempt, AutomationEvent, Run
from history.store.rows import lock_repository
from work_queue.models import OutboxItem

BUDGET_PERIOD = timedelta(days=1)


def consider(item: OutboxItem) -> None:
    """The outbox's handler for an attempt that has ended."""
    attempt = Attempt.objects.select_related("run__repository", "run__pull").filter(pk=item.key).first()
    if attempt is None or not attempt.run.repository.has_reruns:
        return
    client = client_for(attempt.run.repository)

    earlier = Rerun.objects.filter(attempt=attempt).first()
    if earlier:
        if earlier.state == Rerun.State.INTENDED:
            _check_whether_it_started(client, earlier, attempt)
        return

    decision = decide(attempt, item.created_at)
    if decision is None or not _is_still_newest(client, attempt):
        return
    rerun = _reserve_rerun(attempt, decision)
    if rerun:
        _ask_github(client, rerun, attempt, decision.reason)


def _check_whether_it_started(client: Client, rerun: Rerun, attempt: Attempt) -> None:
    """We never learned whether GitHub heard us. Asking again could re-run twice, so we only look."""
    run = client.get(f"actions/runs/{attempt.run.key}")
    if run["run_attempt"] > attempt.number:
        _record_result(rerun, attempt, Rerun.State.STARTED, "We asked for a re-run, and one has started.")


def _is_still_newest(client: Client, attempt: Attempt) -> bool:
    """Ask GitHub, since a push or a person's re-run may not have reached us yet."""
    if _newest_commit(client, attempt.run) != attempt.run.sha:
        return False
    run = client.get(f"actions/runs/{attempt.run.key}")
    return bool(run["run_attempt"] == attempt.number and run["status"] == "completed")


def _newest_commit(client: Client, run: Run) -> str:
    """Return the head of the run's open pull request or tracked branch, or "" if there is none.

    A re-run of an older commit could cancel the newer run, or go on to deploy old code.
    """
    if run.pull and not run.is_tracked:
        pull = client.get(f"pulls/{run.pull.number}")
        return str(pull["head"]["sha"]) if pull["state"] == "open" else ""
    try:
        return str(client.get("commits", sha=run.branch, per_page=1)[0]["sha"])
    except (MissingPermission, NotFound):
        return ""


@transaction.atomic
def _reserve_rerun(attempt: Attempt, decision: RerunDecision) -> Rerun | None:
    """Take a re-run from the budget. Returns None if nothing is to be asked of GitHub."""
    repository = attempt.run.repository
    lock_repository(repository.pk)
    if Rerun.objects.filter(attempt=attempt).exists():
        return None
    over_budget = _why_over_budget(attempt, decision.is_dry_run)
    if over_budget:
        _record(
            attempt, passed=False, reason=f"{decision.reason} {over_budget}", is_dry_run=decision.is_dry_run
        )
        return None
    if decision.is_dry_run:
        Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.DRY_RUN)
        _record(attempt, passed=True, reason=decision.reason, is_dry_run=True)
        return None
    return Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.INTENDED)


def _why_over_budget(attempt: Attempt, is_dry_run: bool) -> str:
    """Say which budget is spent. Returns "" if none is. Dry runs have budgets of their own."""
    repository = attempt.run.repository
    if is_dry_run:
        counted_states = [Rerun.State.DRY_RUN]
    else:
        counted_states = [Rerun.State.INTENDED, Rerun.State.STARTED]
    reruns = Rerun.objects.filter(repository=repository, state__in=counted_states)
    if reruns.filter(attempt__run=attempt.run).count() >= repository.reruns_per_run:
        return "This run has reached its limit of automatic re-runs."
    if reruns.filter(at__gt=timezone.now() - BUDGET_PERIOD).count() >= repository.reruns_per_day:
        return "The repository has reached its daily limit of automatic re-runs."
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


def _record(attempt: Attempt, *, passed: bool, reason: str, is_dry_run: bool = False) -> None:
    repository = attempt.run.repository
    record_automation(
        repository,
        AutomationEvent.Kind.RERUN,
        attempt.run,
        attempt.number,
        passed=passed,
        reason=reason,
        is_dry_run=is_dry_run,
    )
