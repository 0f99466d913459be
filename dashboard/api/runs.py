from datetime import datetime
from typing import Literal, Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from analysis.stats.enums import Verdict
from dashboard.api.auth import repository_of
from dashboard.api.parameters import Paging, Period, Text
from dashboard.api.verdicts import JudgedFailure
from history import links
from history.models import Repository, Run
from history.queries.run import AttemptStory, RunStory, story_of_pull, story_of_run
from history.queries.runs import Outcome, RunSearch, newest_runs
from history.queries.standing import Standing
from history.queries.window import Window

router = Router(tags=["runs"])


class RunFacts(Schema):
    id: str = Field(description="GitHub's run id, or the `run` of an upload.")
    url: str
    title: str
    workflow: str
    commit: str | None
    branch: str
    pull: int | None
    created_at: datetime
    outcome: Outcome

    @classmethod
    def of(cls, repository: Repository, run: Run, outcome: Outcome, **more: object) -> Self:
        return cls(
            id=run.key,
            url=links.to_attempt(repository, run.key, 1).partition("#")[0],
            title=run.title,
            workflow=run.workflow,
            commit=run.sha or None,
            branch=run.branch,
            pull=run.pull.number if run.pull else None,
            created_at=run.created_at,
            outcome=outcome,
            **more,
        )


class RunSummary(RunFacts):
    verdicts: dict[Verdict, int] = Field(description="Its failures, over all attempts.")


class RunList(Schema):
    count: int
    items: list[RunSummary]


class Answer(Schema):
    """Is it mine? Only the standings `excused` and `passed` are an all-clear."""

    standing: Standing
    headline: str
    advice: str


class UnreadFile(Schema):
    job: str
    name: str
    error: str


class AttemptDetail(Schema):
    number: int
    outcome: Outcome
    failures: list[JudgedFailure] = Field(description="One for each failed test in each job.")
    unread_files: list[UnreadFile]

    @classmethod
    def of(cls, repository: Repository, story: AttemptStory) -> Self:
        judged = [each for finding in story.findings for each in (finding.judged, *finding.also)]
        return cls(
            number=story.attempt.number,
            outcome=story.outcome,
            failures=[JudgedFailure.of(repository, each) for each in judged],
            unread_files=[
                UnreadFile(job=file.job.name, name=file.name, error=file.error) for file in story.unread
            ],
        )


class RunDetail(RunFacts):
    answer: Answer
    attempts: list[AttemptDetail]

    @classmethod
    def told(cls, repository: Repository, story: RunStory) -> Self:
        attempts = [AttemptDetail.of(repository, attempt) for attempt in story.attempts]
        return cls.of(repository, story.run, story.outcome, answer=story.answer, attempts=attempts)


class PullDetail(Schema):
    number: int
    title: str
    url: str
    head_commit: str | None
    answer: Answer
    runs: list[RunDetail] = Field(description="The runs on its head that no later run has replaced.")


class RunFilters(Schema):
    q: Text = Field("", description="In its title or branch; or its id, commit or pull request.")
    verdict: Verdict | Literal["any"] | None = Field(None, description="Its most urgent verdict.")


@router.get("/runs", response=RunList)
def list_runs(
    request: HttpRequest,
    owner: Path[str],
    name: Path[str],
    period: Query[Period],
    filters: Query[RunFilters],
    paging: Query[Paging],
) -> RunList:
    """The newest first."""
    repository = repository_of(request)
    search = RunSearch(filters.q, filters.verdict or "")
    count, page = newest_runs(Window(period.of(repository)), search, paging.offset, paging.limit)
    items = [RunSummary.of(repository, each.run, each.outcome, verdicts=dict(each.verdicts)) for each in page]
    return RunList(count=count, items=items)


@router.get("/runs/{id}", response=RunDetail)
def get_run(request: HttpRequest, owner: Path[str], name: Path[str], id: Text) -> RunDetail:
    repository = repository_of(request)
    return RunDetail.told(repository, _story(repository, id))


@router.get("/runs/{id}/attempts/{number}", response=AttemptDetail)
def get_attempt(
    request: HttpRequest, owner: Path[str], name: Path[str], id: Text, number: int
) -> AttemptDetail:
    """A verdict uses only what had finished when its attempt did; `later` has the rest."""
    repository = repository_of(request)
    for story in _story(repository, id).attempts:
        if story.attempt.number == number:
            return AttemptDetail.of(repository, story)
    raise HttpError(404, f"Run {id} has no attempt {number} here.")


@router.get("/pulls/{number}", response=PullDetail)
def get_pull_request(request: HttpRequest, owner: Path[str], name: Path[str], number: int) -> PullDetail:
    repository = repository_of(request)
    pull = repository.pulls.filter(number=number).first()
    if pull is None:
        raise HttpError(404, f"There is no pull request {number} of {repository.full_name} here.")
    story = story_of_pull(repository, pull)
    return PullDetail(
        number=pull.number,
        title=pull.title,
        url=links.to_pull(repository, pull.number),
        head_commit=pull.head_sha or None,
        answer=Answer.model_validate(story.answer),
        runs=[RunDetail.told(repository, run) for run in story.newest],
    )


def _story(repository: Repository, key: str) -> RunStory:
    run = repository.runs.select_related("pull").filter(key=key).first()
    if run is None:
        raise HttpError(404, f"There is no run {key} of {repository.full_name} here, or not yet.")
    return story_of_run(repository, run)
