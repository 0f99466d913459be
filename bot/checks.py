"""The check run on a pull request's head: neutral, unless the repository has it follow the gate's rule."""

from contextlib import suppress

from analysis.wording import count
from bot.models import Publication
from bot.summary import Summary, doubts_in
from github_api.auth import InstallationAuth
from github_api.client import Client, Json
from github_api.connections import client_for
from github_api.errors import NotFound
from history import gate, links
from history.models import Attempt, AutomationEvent, Job, PullRequest, Repository
from history.queries.run import RunStory
from history.queries.sizes import shortfall

NAME = "Flakeboard"
GREEN_RUNS_COMPARED = 3


def publish(pull: PullRequest, summary: Summary, text: str) -> None:
    repository = pull.repository
    client = client_for(repository)
    is_wanted = repository.comment_since or repository.check_mode != Repository.Mode.OFF
    if not (is_wanted and summary.stories and summary.sha and isinstance(client.auth, InstallationAuth)):
        return
    decisions = _decisions(summary) if repository.check_mode != Repository.Mode.OFF else []
    conclusion, preface = _conclude(summary, [decision for _, decision in decisions])
    text = f"{preface}\n\n{text}".strip()
    checks = Publication.objects.filter(pull=pull, kind=Publication.Kind.CHECK, sha=summary.sha)
    last = checks.order_by("pk").last()
    if last and (last.text, last.conclusion) == (text, conclusion):
        return
    body = {
        "name": NAME,
        "details_url": links.to_pull(repository, pull.number),
        "output": {"title": summary.headline, "summary": text},
        **({"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}),
    }
    checks.create(
        pull=pull,
        kind=Publication.Kind.CHECK,
        github_id=_send(client, body, summary.sha, last),
        sha=summary.sha,
        conclusion=conclusion,
        text=text,
    )
    for story, decision in decisions:
        gate.record(
            repository,
            AutomationEvent.Kind.CHECK,
            story.run,
            story.attempts[-1].attempt.number if story.attempts else 1,
            passed=all(each.passes for _, each in decisions),
            reason=decision.reason if not decision.passes else _together([each for _, each in decisions]),
            is_dry_run=repository.check_mode == Repository.Mode.DRY_RUN,
        )


def _send(client: Client, body: Json, sha: str, last: Publication | None) -> int:
    """A finished check run can't start again, but the newest of a name is the one that counts."""
    if last and (body["status"] == "completed" or not last.conclusion):
        with suppress(NotFound):
            client.patch(f"check-runs/{last.github_id}", body)
            return last.github_id
    return int(client.post("check-runs", body | {"head_sha": sha})["id"])


def _conclude(summary: Summary, decisions: list[gate.Decision]) -> tuple[str, str]:
    """The conclusion, which is empty while it is in progress, and a line that explains it."""
    mode, passes = summary.repository.check_mode, all(each.passes for each in decisions)
    if mode == Repository.Mode.ON and summary.situation.is_waiting:
        return "", ""
    if mode == Repository.Mode.ON:
        return "success" if passes else "failure", _together(decisions)
    if decisions:
        return "neutral", f"Dry run: this check would {'pass' if passes else 'fail'}. {_together(decisions)}"
    return "neutral", ""


def _together(decisions: list[gate.Decision]) -> str:
    rulings = [ruling for each in decisions for ruling in each.rulings]
    doubts = list(dict.fromkeys(doubt for each in decisions for doubt in each.doubts))
    return gate.Decision(rulings, doubts).reason if decisions else ""


def _decisions(summary: Summary) -> list[tuple[RunStory, gate.Decision]]:
    """One for each run that isn't green, once all have finished."""
    if summary.situation.is_waiting:
        return []
    red = [story for story in summary.stories if not story.situation.has_passed]
    return [(story, _decide(summary.repository, story)) for story in red]


def _decide(repository: Repository, story: RunStory) -> gate.Decision:
    rulings = gate.rule(repository, story.situation.blocking)
    doubts = [f"{doubt.capitalize()}." for doubt in doubts_in(story.situation)]
    if all(each.passes for each in rulings):
        doubts += filter(None, (_doubt(repository, job) for job in story.situation.jobs if job.is_red))
        if absent := _absent_jobs(story):
            doubts.append(
                f"{count(absent, 'job')} of its green runs didn't run, as when one needs a red job."
            )
    return gate.Decision(rulings, doubts)


def _absent_jobs(story: RunStory) -> int:
    """Skipped jobs aren't stored, so we look for those that all of the latest green runs had."""
    run = story.run
    green = Attempt.objects.filter(
        run__repository=run.repository_id, run__workflow=run.workflow, number=1, conclusion="success"
    )
    green = green.exclude(finished_at=None).order_by("-finished_at")
    latest = list(green.filter(run__event=run.event)[:GREEN_RUNS_COMPARED] or green[:GREEN_RUNS_COMPARED])
    had = [set(each.jobs.exclude(github_id=None).values_list("variant", flat=True)) for each in latest]
    return len(set.intersection(*had) - {job.variant_id for job in story.situation.jobs}) if had else 0


def _doubt(repository: Repository, job: Job) -> str:
    if job.stop:
        return "A red job was cut short."
    return shortfall(repository, job, list(job.reports.filter(error="")))
