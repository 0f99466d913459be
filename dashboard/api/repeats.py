"""The routes that `flakeboard repeat` calls."""

from typing import Annotated, Self
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Path, Router, Schema
from ninja.errors import HttpError

from analysis import results
from analysis.limits import FAILURE_CHARACTERS, NAME_CHARACTERS
from analysis.redaction import redact
from analysis.repeats.luck import MOST_REPEATS, Place
from analysis.stats.rates import Rate
from analysis.wording import one_line
from dashboard.api.auth import needs_token, repository_of
from history import links, repeats
from history.models import RepeatReport, Repository, Test
from history.queries.repeats import ReportedRepeats, repeats_of_test, repeats_on

router = Router(tags=["repeats"])

MOST_FAILURES = 20
LONGEST_COMMAND = 1000
Count = Annotated[int, Field(ge=0, le=MOST_REPEATS)]
# Twice what our readers keep. No database can search for a NUL.
Name = Annotated[str, Field(max_length=2 * NAME_CHARACTERS, pattern=r"^[^\x00]*$")]
Text = Annotated[str, Field(max_length=2 * FAILURE_CHARACTERS)]


class RepeatedTest(Schema):
    """As `flakeboard parse --json` names it."""

    key: Name
    name: Name
    file: Name = ""
    classname: Name = ""
    title: Name = ""
    runner: Name = ""


class RepeatFailure(Schema):
    test: RepeatedTest | None = None
    cause: results.Cause = results.Cause.TEST
    text: Text
    message: Text = ""
    exception: Text = ""

    def as_read(self) -> results.Failure:
        test = results.TestName(**self.test.model_dump()) if self.test else None
        return results.Failure(test, self.cause, self.text, self.message, self.exception)


class RepeatFailures(Schema):
    test_id: int | None = Field(None, description="The test that was repeated, if the sender knows its id.")
    failures: list[RepeatFailure] = Field(max_length=MOST_FAILURES)


class Comparison(Schema):
    in_ci: list[repeats.InCI] = Field(description="One for each failure that was sent.")
    flakes: int = Field(description="With `runs`, the rate in CI of that test, or of the first that failed.")
    runs: int


class RepeatCounts(Schema):
    id: UUID = Field(description="Random. A second report with this id changes nothing.")
    test_id: int
    commit: str = Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$", description="The whole SHA.")
    place: Place
    command: str = Field("", max_length=LONGEST_COMMAND)
    passed: Count = 0
    failed: Count = 0
    flakes: Count = Field(0, description="Of the failures, those that were CI's flake.")
    not_run: Count = Field(0, description="Repeats in which the test was not seen to run.")


class RepeatsOnCommit(Schema):
    """All reports for one test and commit, added up."""

    commit: str
    passed: int
    failed: int
    not_run: int
    needed: int | None = Field(description="Passes that would show a fix. Null if it never flaked.")
    shows_fix: bool
    sentence: str
    caveat: str
    url: str

    @classmethod
    def of(cls, repository: Repository, reported: ReportedRepeats) -> Self:
        counts = reported.counts
        return cls(
            commit=counts.sha,
            passed=counts.passed,
            failed=counts.failed,
            not_run=counts.not_run,
            needed=counts.needed,
            shows_fix=counts.shows_fix,
            sentence=counts.sentence,
            caveat=counts.caveat,
            url=links.to_test(repository, reported.test.pk),
        )


class RepeatsList(Schema):
    items: list[RepeatsOnCommit]


@router.post("/repeats/lookup", response=Comparison)
def look_up_repeats(
    request: HttpRequest, owner: Path[str], name: Path[str], sent: RepeatFailures
) -> Comparison:
    """Are these failures the flakes that CI sees? Nothing is stored."""
    repository = repository_of(request)
    test = None if sent.test_id is None else _find_test(repository, sent.test_id)
    answers = []
    for failure in sent.failures:
        in_ci, failed_test = repeats.compare_with_ci(repository, failure.as_read())
        answers.append(in_ci)
        test = test or failed_test
    rate = repeats.rate_in_ci(test) if test else Rate(0, 0)
    return Comparison(in_ci=answers, flakes=rate.flakes, runs=rate.runs)


@router.post("/repeats", response=RepeatsList, auth=needs_token)
def report_repeats(
    request: HttpRequest, owner: Path[str], name: Path[str], sent: RepeatCounts, dry_run: bool = False
) -> RepeatsList:
    """Report the counts of a test that was repeated on a commit. They stay out of rates and verdicts.

    The answer has one item, for that commit. `dry_run` only checks the token and the test, and has none.
    """
    repository = repository_of(request)
    test = _find_test(repository, sent.test_id)
    if dry_run:
        return RepeatsList(items=[])
    if not sent.passed and not sent.failed:
        raise HttpError(400, "The test neither passed nor failed, so there is nothing to report.")
    if sent.flakes > sent.failed:
        raise HttpError(400, "There are more `flakes` than `failed`, though each flake is a failure.")
    report = RepeatReport(
        repository=repository,
        key=sent.id,
        test=test,
        sha=sent.commit,
        command=one_line(redact(sent.command), LONGEST_COMMAND),
        **sent.model_dump(include={"place", "passed", "failed", "flakes", "not_run"}),
    )
    repeats.store_report(report)
    if not repository.repeat_reports.filter(key=sent.id, test__in=test.all_ids(), sha=sent.commit).exists():
        raise HttpError(409, "A report for another test or commit has this id: give each report a new one.")
    return RepeatsList(items=[RepeatsOnCommit.of(repository, repeats_on(test, sent.commit))])


@router.get("/tests/{id}/repeats", response=RepeatsList)
def list_repeats(request: HttpRequest, owner: Path[str], name: Path[str], id: int) -> RepeatsList:
    """A test's reported repeats, on the few commits that were reported last."""
    repository = repository_of(request)
    reported = repeats_of_test(_find_test(repository, id))
    return RepeatsList(items=[RepeatsOnCommit.of(repository, on_commit) for on_commit in reported])


def _find_test(repository: Repository, test_id: int) -> Test:
    test = repository.tests.resolve(test_id)
    if test is None:
        raise HttpError(404, f"There is no test {test_id} in {repository.full_name}.")
    return test
