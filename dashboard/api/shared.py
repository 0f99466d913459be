"""Schemas that both tests and clusters have."""

from datetime import datetime
from typing import Self

from ninja import Field, Schema

from history import links
from history.models import Cluster, Failure, Repository, Test
from history.queries.insights import Factor, Insights
from verdicts.brief import repeat_as_json


class Sighting(Schema):
    """Where a failure happened. Its attempt's route has its verdict."""

    at: datetime
    run: str
    attempt: int
    job: str
    commit: str | None
    branch: str
    pull: int | None
    url: str

    @classmethod
    def of(cls, repository: Repository, failure: Failure) -> Self:
        attempt = failure.job.attempt
        run = attempt.run
        return cls(
            at=failure.at,
            run=run.key,
            attempt=attempt.number,
            job=failure.job.name,
            commit=run.sha or None,
            branch=run.branch,
            pull=run.pull.number if run.pull else None,
            url=links.to_attempt(repository, run.key, attempt.number),
        )


class Triage(Schema):
    note: str
    issue_url: str | None
    fix_commit: str | None
    never_excuse: bool

    @classmethod
    def of(cls, subject: Test | Cluster) -> Self:
        return cls(
            note=subject.note,
            issue_url=subject.issue_url or None,
            fix_commit=subject.fix_sha or None,
            never_excuse=subject.never_excuse,
        )


class Hint(Schema):
    """A circumstance in which it flakes more often than chance explains."""

    factor: Factor
    value: str
    sentence: str


class Fix(Schema):
    """It is resolved once `clean_runs` reaches `needed`."""

    clean_runs: int
    needed: int
    sentence: str


class RankedSuspect(Schema):
    commit: str
    file: str | None = Field(description="Of the files that it changed, the nearest to the failure.")
    reason: str


class Repeat(Schema):
    """How to make it flake on one's own machine. For a cluster, it runs the test that was hit most."""

    test_id: int
    key: str = Field(description="The test's identity, as our readers give it.")
    runner: str
    arguments: list[str] | None = Field(
        description="They run the test once. Never pass them through a shell. Null for an unknown runner."
    )
    runs_alone: bool = Field(description="They name no passes but run only this test, so any pass is its.")
    folder: str = Field(description="Where to run them, from the top of the checkout. Empty for the top.")
    times: int = Field(description="Enough to see it with 99% probability, at its rate in CI.")


class Diagnosis(Schema):
    """What all of its history says, whatever the period."""

    suspect_commits: list[str] = Field(description="Oldest first. Empty if we can name none.")
    ranked_suspects: list[RankedSuspect] = Field(
        description="The newest 100 of them, the likeliest first. Empty if we don't know what they changed."
    )
    why_first: str | None = Field(description="Why the first of `ranked_suspects` is first.")
    is_older_than_history: bool = Field(description="It may have begun before the oldest run that we have.")
    hints: list[Hint]
    owners: list[str] = Field(description="From CODEOWNERS.")
    fix: Fix | None = Field(description="Null if it never flaked.")
    repeat: Repeat | None = Field(description="Null if it never flaked.")


def diagnosis_fields(insights: Insights) -> dict[str, object]:
    """Return the values of `Diagnosis`'s fields, for a schema that inherits them."""
    suspects = insights.suspects
    ranking = insights.suspect_ranking
    ranked = []
    for suspect in ranking.suspects if ranking else ():
        file = suspect.touch.path if suspect.touch else None
        ranked.append(RankedSuspect(commit=suspect.commit.sha, file=file, reason=suspect.reason))
    return {
        "suspect_commits": [commit.sha for commit in suspects.commits] if suspects else [],
        "ranked_suspects": ranked,
        "why_first": ranking.sentence if ranking else None,
        "is_older_than_history": bool(suspects and suspects.is_older_than_history),
        "hints": insights.hints,
        "owners": insights.owners,
        "fix": insights.fix,
        "repeat": repeat_as_json(insights.repeat),
    }
