"""Re-runs the failed jobs of a run that only flakes or the infrastructure made red. Never twice."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from bot.models import Rerun
from bot.summary import of_story
from github_api.client import Client
from github_api.connections import client_for
from github_api.errors import NotFound, Paused, Refused
from history import gate, outbox
from history.models import Attempt, AutomationEvent, OutboxItem, Repository
from history.queries.run import story_of_pull
from history.store.rows import lock, revise

BUDGET_PERIOD = timedelta(days=1)


def consider(item: OutboxItem) -> None:
    attempt = Attempt.objects.select_related("run__repository", "run__pull").filter(pk=item.key).first()
    if attempt is None or attempt.run.repository.rerun_mode == Repository.Mode.OFF:
        return
    client = client_for(attempt.run.repository)
    if rerun := Rerun.objects.filter(attempt=attempt).first():
        # We never learned whether GitHub heard us, so we look, but don't ask again.
        if rerun.state == Rerun.State.INTENDED and _latest_run(client, attempt)[0] > attempt.number:
            _settle(rerun, attempt, Rerun.State.STARTED, "We asked for a re-run, and one has started.")
        return
    grounds = _grounds(attempt)
    if grounds and _is_current(client, attempt) and (rerun := _intend(attempt, grounds)):
        _ask(client, rerun, attempt, grounds)


def _grounds(attempt: Attempt) -> str:
    """Why it deserves a re-run, or empty if it doesn't."""
    run = attempt.run
    # A cancelled run was stopped on purpose, and a merge queue has moved on by now.
    if not run.pull or run.pull.closed_at or attempt.conclusion != "failure" or run.event == "merge_group":
        return ""
    stories = story_of_pull(run.repository, run.pull).newest
    # In a concurrency group, a re-run would cancel the workflow's run that is under way.
    for other in stories:
        if (other.run.workflow, other.run.event) == (run.workflow, run.event) and other.situation.is_waiting:
            return ""
    story = next((each for each in stories if each.run == run), None)
    if story is None or story.attempts[-1].attempt != attempt or not story.situation.deserves_rerun:
        return ""
    return f"Nothing failed but {of_story(story).counts}."


def _is_current(client: Client, attempt: Attempt) -> bool:
    """By GitHub's word, since a push or a person's re-run may not have reached us yet."""
    assert attempt.run.pull
    pull = client.get(f"pulls/{attempt.run.pull.number}")
    is_newest_head = pull["state"] == "open" and pull["head"]["sha"] == attempt.run.sha
    return is_newest_head and _latest_run(client, attempt) == (attempt.number, "completed")


def _latest_run(client: Client, attempt: Attempt) -> tuple[int, str]:
    run = client.get(f"actions/runs/{attempt.run.key}")
    return run["run_attempt"], run["status"]


@transaction.atomic
def _intend(attempt: Attempt, grounds: str) -> Rerun | None:
    """None if nothing is to be asked of GitHub."""
    repository = attempt.run.repository
    lock(repository.pk)
    if Rerun.objects.filter(attempt=attempt).exists():
        return None
    if spent := _spent_budget(attempt):
        _record(attempt, passed=False, reason=f"{grounds} {spent}")
        return None
    if repository.rerun_mode == Repository.Mode.DRY_RUN:
        Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.DRY_RUN)
        _record(attempt, passed=True, reason=grounds)
        return None
    return Rerun.objects.create(attempt=attempt, repository=repository, state=Rerun.State.INTENDED)


def _spent_budget(attempt: Attempt) -> str:
    """A dry run spends a budget of its own."""
    repository, state = attempt.run.repository, Rerun.State
    is_dry_run = repository.rerun_mode == Repository.Mode.DRY_RUN
    made = Rerun.objects.filter(
        repository=repository, state__in=[state.DRY_RUN] if is_dry_run else [state.INTENDED, state.STARTED]
    )
    if made.filter(attempt__run=attempt.run).count() >= repository.reruns_per_run:
        return "This run has had all its re-runs."
    if made.filter(at__gt=timezone.now() - BUDGET_PERIOD).count() >= repository.reruns_per_day:
        return "The day's re-runs are spent."
    return ""


def _ask(client: Client, rerun: Rerun, attempt: Attempt, grounds: str) -> None:
    try:
        client.post(f"actions/runs/{attempt.run.key}/rerun-failed-jobs")
    except Paused:
        rerun.delete()  # a rate limit means that nothing was done
        raise
    except (Refused, NotFound) as error:
        _settle(rerun, attempt, Rerun.State.REFUSED, f"{grounds} {error}")
    else:
        _settle(rerun, attempt, Rerun.State.STARTED, grounds)


@transaction.atomic
def _settle(rerun: Rerun, attempt: Attempt, state: Rerun.State, reason: str) -> None:
    revise(rerun, state=state)
    _record(attempt, passed=state == Rerun.State.STARTED, reason=reason)
    if attempt.run.pull:
        outbox.pull_changed(attempt.run.pull)


def _record(attempt: Attempt, *, passed: bool, reason: str) -> None:
    repository = attempt.run.repository
    gate.record(
        repository,
        AutomationEvent.Kind.RERUN,
        attempt.run,
        attempt.number,
        passed=passed,
        reason=reason,
        is_dry_run=repository.rerun_mode == Repository.Mode.DRY_RUN,
    )
