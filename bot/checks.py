"""The check run on a pull request's head, and on the merge queue's commit for it.

It is neutral, unless the repository has it follow the gate.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter

from bot import comment
from bot.commit_results import CommitResults, of_queue_commit
from bot.models import Publication
from github_api.auth import InstallationAuth
from github_api.client import Client, Json
from github_api.connections import client_for
from github_api.errors import NotFound
from history import links
from history.automation import record_automation
from history.models import Attempt, AutomationEvent, PullRequest, Repository
from verdicts import gate
from verdicts.gate import GateDecision
from verdicts.run_detail import RunDetail

NAME = "Flakeboard"
# The workflows of one queue commit start together, so we look for others only so far back.
STARTED_WITHIN = timedelta(minutes=5)
MOST_RUNS_SEARCHED = 1000


def publish(pull: PullRequest, results: CommitResults) -> None:
    repository = pull.repository
    client = client_for(repository)
    if not repository.comment_since and repository.check_mode == Repository.Mode.OFF:
        return
    if not isinstance(client.auth, InstallationAuth):
        return  # only an App may write check runs
    # If a failure in the queue failed the head's check too, the pull request couldn't be queued again.
    _publish_on_commit(client, pull, results.of_head())
    queue_results = of_queue_commit(pull)
    if queue_results and not _is_done_with_queue_commit(pull, queue_results.sha):
        _publish_on_commit(client, pull, queue_results)


def _is_done_with_queue_commit(pull: PullRequest, sha: str) -> bool:
    """True if the queue has dropped the commit, and no check of ours is left in progress on it."""
    if not pull.queue_entries.filter(sha=sha).exclude(removed_at=None).exists():
        return False
    last = _last_publication(pull, sha)
    return last is None or bool(last.conclusion)


def _last_publication(pull: PullRequest, sha: str) -> Publication | None:
    return Publication.objects.filter(pull=pull, kind=Publication.Kind.CHECK, sha=sha).order_by("pk").last()


def _publish_on_commit(client: Client, pull: PullRequest, results: CommitResults) -> None:
    repository = pull.repository
    if not results.runs or not results.sha:
        return

    decisions = _decide_on_red_runs(results)
    overall = gate.combine([decision for _, decision in decisions]) if decisions else None
    conclusion, preface = _conclude(results, overall)
    title = results.headline
    text = f"{preface}\n\n{comment.render(results)}".strip()
    last = _last_publication(pull, results.sha)
    # The queue merges as soon as we pass, so we first make sure that we have missed no run.
    lets_queue_merge = conclusion == "success" and results.runs[0].run.is_in_merge_queue
    if lets_queue_merge and not (last and last.conclusion == "success") and _lacks_runs(client, results):
        conclusion = ""
        overall = None
        title = "Waiting for the runs to finish"
        text = "GitHub has another run of this commit, whose result we don't have yet."
    if last and last.text == text and last.conclusion == conclusion:
        return

    body: Json = {
        "name": NAME,
        "details_url": links.to_pull(repository, pull.number),
        "output": {"title": title, "summary": text},
        "status": "in_progress",
    }
    if conclusion:
        body.update(status="completed", conclusion=conclusion)
    github_id = _send(client, body, results.sha, last)
    Publication.objects.create(
        pull=pull,
        kind=Publication.Kind.CHECK,
        github_id=github_id,
        sha=results.sha,
        conclusion=conclusion,
        text=text,
    )
    if overall:
        _record_decisions(repository, decisions, overall)


def _lacks_runs(client: Client, results: CommitResults) -> bool:
    """True if GitHub lists a run of the queue's commit whose end we haven't stored."""
    attempts = Attempt.objects.filter(run__repository=results.repository, run__sha=results.sha)
    finished = set(attempts.filter(is_complete=True).values_list("run__key", "number"))
    first = min((detail.run for detail in results.runs), key=attrgetter("created_at"))
    # The listing can be filtered by commit, but then it comes from an index that lags.
    for run in islice(client.pages("actions/runs", "workflow_runs"), MOST_RUNS_SEARCHED):
        if datetime.fromisoformat(run["created_at"]) < first.created_at - STARTED_WITHIN:
            break
        is_of_commit = run["head_sha"] == results.sha and run["head_branch"] == first.branch
        if is_of_commit and (str(run["id"]), run.get("run_attempt") or 1) not in finished:
            return True
    return False


def _decide_on_red_runs(results: CommitResults) -> list[tuple[RunDetail, GateDecision]]:
    """The gate's decision on each run that hasn't passed. There are none until all runs have finished."""
    if results.repository.check_mode == Repository.Mode.OFF or results.assessment.is_waiting:
        return []
    decisions = []
    for detail in results.runs:
        if not detail.assessment.has_passed:
            decisions.append((detail, gate.check_run(results.repository, detail)))
    return decisions


def _conclude(results: CommitResults, decision: GateDecision | None) -> tuple[str, str]:
    """Return the check's conclusion, which is empty while it is in progress, and a line that explains it."""
    if results.repository.check_mode != Repository.Mode.ON:
        if decision is None:
            return "neutral", ""
        would = "pass" if decision.passes else "fail"
        return "neutral", f"Dry run: this check would {would}. {decision.reason}"
    if results.assessment.is_waiting:
        return "", ""
    if decision is None:
        return "success", ""
    if decision.passes:
        return "success", decision.reason
    return "failure", decision.reason


def _send(client: Client, body: Json, sha: str, last: Publication | None) -> int:
    """Update our last check run, or create one. Returns its id."""
    # A finished check run can't start again, but the newest of a name is the one that counts.
    if last and (body["status"] == "completed" or not last.conclusion):
        with suppress(NotFound):
            client.patch(f"check-runs/{last.github_id}", body)
            return last.github_id
    created = client.post("check-runs", {**body, "head_sha": sha})
    return int(created["id"])


def _record_decisions(
    repository: Repository, decisions: list[tuple[RunDetail, GateDecision]], overall: GateDecision
) -> None:
    for detail, decision in decisions:
        record_automation(
            repository,
            AutomationEvent.Kind.CHECK,
            detail.run,
            detail.last_attempt_number,
            passed=overall.passes,
            # A run that would pass by itself may still be blocked by another.
            reason=overall.reason if decision.passes else decision.reason,
            is_dry_run=repository.check_mode == Repository.Mode.DRY_RUN,
        )
