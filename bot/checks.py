"""The check run on a pull request's head. It is neutral, unless the repository has it follow the gate."""

from contextlib import suppress

from bot.models import Publication
from bot.summary import Summary
from github_api.auth import InstallationAuth
from github_api.client import Client, Json
from github_api.connections import client_for
from github_api.errors import NotFound
from history import links
from history.automation import record_automation
from history.models import AutomationEvent, PullRequest, Repository
from verdicts import gate
from verdicts.gate import GateDecision
from verdicts.run_detail import RunDetail

NAME = "Flakeboard"


def publish(pull: PullRequest, summary: Summary, comment_text: str) -> None:
    repository = pull.repository
    client = client_for(repository)
    if not repository.comment_since and repository.check_mode == Repository.Mode.OFF:
        return
    if not isinstance(client.auth, InstallationAuth):
        return  # only an App may write check runs
    if not summary.runs or not summary.sha:
        return

    decisions = _decide_on_red_runs(summary)
    overall = gate.combine([decision for _, decision in decisions]) if decisions else None
    conclusion, preface = _conclude(summary, overall)
    text = f"{preface}\n\n{comment_text}".strip()
    published = Publication.objects.filter(pull=pull, kind=Publication.Kind.CHECK, sha=summary.sha)
    last = published.order_by("pk").last()
    if last and last.text == text and last.conclusion == conclusion:
        return

    body: Json = {
        "name": NAME,
        "details_url": links.to_pull(repository, pull.number),
        "output": {"title": summary.headline, "summary": text},
        "status": "in_progress",
    }
    if conclusion:
        body.update(status="completed", conclusion=conclusion)
    github_id = _send(client, body, summary.sha, last)
    Publication.objects.create(
        pull=pull,
        kind=Publication.Kind.CHECK,
        github_id=github_id,
        sha=summary.sha,
        conclusion=conclusion,
        text=text,
    )
    if overall:
        _record_decisions(repository, decisions, overall)


def _decide_on_red_runs(summary: Summary) -> list[tuple[RunDetail, GateDecision]]:
    """The gate's decision on each run that hasn't passed. There are none until all runs have finished."""
    if summary.repository.check_mode == Repository.Mode.OFF or summary.assessment.is_waiting:
        return []
    decisions = []
    for detail in summary.runs:
        if not detail.assessment.has_passed:
            decisions.append((detail, gate.check_run(summary.repository, detail)))
    return decisions


def _conclude(summary: Summary, decision: GateDecision | None) -> tuple[str, str]:
    """Return the check's conclusion, which is empty while it is in progress, and a line that explains it."""
    if summary.repository.check_mode != Repository.Mode.ON:
        if decision is None:
            return "neutral", ""
        would = "pass" if decision.passes else "fail"
        return "neutral", f"Dry run: this check would {would}. {decision.reason}"
    if summary.assessment.is_waiting:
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
