from datetime import datetime
from typing import Literal, Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from analysis.stats.enums import Lean, Verdict
from dashboard.api.auth import repository_of
from dashboard.api.parameters import Paging, Period, Text
from dashboard.api.verdicts import JudgedFailure
from history import links
from history.models import Repository, Run
from history.queries.period_stats import PeriodStats
from history.queries.run_search import RunSearch, find_runs
from verdicts import answers, run_detail
from verdicts.outcomes import RunOutcome
from verdicts.run_list import describe_runs
from verdicts.run_status import RunStatus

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
    outcome: RunOutcome

    @classmethod
    def of(cls, repository: Repository, run: Run, outcome: RunOutcome, **subclass_fields: object) -> Self:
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
            **subclass_fields,
        )


class RunSummary(RunFacts):
    verdicts: dict[Verdict, int] = Field(description="Its failures, over all attempts.")
    leans: dict[Lean, int] = Field(description="The same failures, by their lean.")


class RunList(Schema):
    count: int
    items: list[RunSummary]


class Answer(Schema):
    """Is it mine? Only the standings `excused` and `passed` are an all-clear."""

    standing: RunStatus
    lean: Lean | None = Field(description="Of the failures that still block. Null if none does.")
    headline: str
    advice: str

    @classmethod
    def of(cls, answer: answers.Answer) -> Self:
        return cls(standing=answer.status, lean=answer.lean, headline=answer.headline, advice=answer.advice)


class UnreadFile(Schema):
    job: str
    name: str
    error: str


class AttemptDetail(Schema):
    number: int
    outcome: RunOutcome
    failures: list[JudgedFailure] = Field(description="One for each failed test in each job.")
    unread_files: list[UnreadFile]

    @classmethod
    def of(cls, repository: Repository, detail: run_detail.AttemptDetail) -> Self:
        failures = []
        for group in detail.groups:
            for judged in group.members:
                failures.append(JudgedFailure.of(repository, judged))
        unread_files = []
        for report in detail.unread_files:
            unread_files.append(UnreadFile(job=report.job.name, name=report.name, error=report.error))
        return cls(
            number=detail.attempt.number, outcome=detail.outcome, failures=failures, unread_files=unread_files
        )


class RunDetail(RunFacts):
    answer: Answer
    attempts: list[AttemptDetail]

    @classmethod
    def of_detail(cls, repository: Repository, detail: run_detail.RunDetail) -> Self:
        attempts = [AttemptDetail.of(repository, attempt) for attempt in detail.attempts]
        answer = Answer.of(detail.answer)
        return cls.of(repository, detail.run, detail.outcome, answer=answer, attempts=attempts)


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
    search = RunSearch(filters.q, filters.verdict or "", ignores_leans=True)
    count, runs = find_runs(PeriodStats(period.of(repository)), search, paging.offset, paging.limit)
    items = []
    for row in describe_runs(repository, runs):
        counts = {"verdicts": dict(row.verdicts), "leans": dict(row.leans)}
        items.append(RunSummary.of(repository, row.run, row.outcome, **counts))
    return RunList(count=count, items=items)


@router.get("/runs/{id}", response=RunDetail)
def get_run(request: HttpRequest, owner: Path[str], name: Path[str], id: Text) -> RunDetail:
    repository = repository_of(request)
    return RunDetail.of_detail(repository, _load_run(repository, id))


@router.get("/runs/{id}/attempts/{number}", response=AttemptDetail)
def get_attempt(
    request: HttpRequest, owner: Path[str], name: Path[str], id: Text, number: int
) -> AttemptDetail:
    """A verdict uses only what had finished when its attempt did; `later` has the rest."""
    repository = repository_of(request)
    for detail in _load_run(repository, id).attempts:
        if detail.attempt.number == number:
            return AttemptDetail.of(repository, detail)
    raise HttpError(404, f"Run {id} has no attempt {number} here.")


@router.get("/pulls/{number}", response=PullDetail)
def get_pull_request(request: HttpRequest, owner: Path[str], name: Path[str], number: int) -> PullDetail:
    repository = repository_of(request)
    pull = repository.pulls.filter(number=number).first()
    if pull is None:
        raise HttpError(404, f"There is no pull request {number} of {repository.full_name} here.")
    detail = run_detail.load_pull(repository, pull)
    return PullDetail(
        number=pull.number,
        title=pull.title,
        url=links.to_pull(repository, pull.number),
        head_commit=pull.head_sha or None,
        answer=Answer.of(detail.answer),
        runs=[RunDetail.of_detail(repository, run) for run in detail.runs],
    )


def _load_run(repository: Repository, key: str) -> run_detail.RunDetail:
    run = repository.runs.select_related("pull").filter(key=key).first()
    if run is None:
        raise HttpError(404, f"There is no run {key} of {repository.full_name} here, or not yet.")
    return run_detail.load_run(repository, run)
