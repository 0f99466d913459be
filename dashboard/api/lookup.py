from typing import Self

from django.http import HttpRequest
from ninja import Field, Path, Router, Schema
from ninja.errors import HttpError

from analysis.limits import MOST_LOOKUP_BYTES, TOO_LONG_TO_LOOK_UP
from analysis.text import decode
from dashboard.api.auth import repository_of
from dashboard.api.clusters import ClusterSummary
from dashboard.lookup_answers import answer_to, referral_for
from history.models import Repository
from history.queries import lookup as queries
from history.queries.lookup_matches import Finding

router = Router(tags=["clusters"])

_TEXT_AS_BODY = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


class Match(Schema):
    error: str
    finding: Finding = Field(description="Only `not_seen` says that it is new. None excuses a failure.")
    headline: str = Field(description="The finding, as the page words it.")
    advice: str
    is_exact: bool = Field(description="This very failure has been seen, and not just its cluster.")
    cluster: ClusterSummary | None = Field(description="Counted over all time. Null if we know of none.")
    similar: list[int] = Field(description="Ids of clusters that look alike.")
    same_words: list[int] = Field(description="Ids of clusters that printed its words, whatever the numbers.")
    tests: list[int] = Field(description="Ids of the tests that it names, if it is a line of a summary.")


class Matches(Schema):
    count: int = Field(description="Different failures in the text. Only the first few are looked up.")
    items: list[Match]

    @classmethod
    def of(cls, repository: Repository, result: queries.LookupResult) -> Self:
        items = []
        for failure in result.failures:
            summary = None
            if failure.cluster_detail:
                summary = ClusterSummary.of(
                    repository, failure.cluster_detail.cluster, failure.cluster_detail.counts
                )
            answer = answer_to(failure)
            match = Match(
                error=failure.title,
                finding=failure.finding,
                headline=answer.headline,
                advice=answer.advice,
                is_exact=failure.is_exact,
                cluster=summary,
                similar=[similar.cluster.pk for similar in failure.similar_clusters],
                same_words=[found.cluster.pk for found in failure.by_words],
                tests=[test.pk for test in failure.tests],
            )
            items.append(match)
        return cls(count=result.failure_count, items=items)


@router.post("/lookup", response=Matches, openapi_extra=_TEXT_AS_BODY)
def look_up(request: HttpRequest, owner: Path[str], name: Path[str]) -> Matches:
    """Is this known? Send a traceback, or a piece of a log. Nothing is stored."""
    repository = repository_of(request)
    result = queries.look_up(repository, _read_body(request))
    if result.missing:
        raise HttpError(400, result.missing)
    if result.target:
        referral = referral_for(result.target)
        raise HttpError(400, f"This names {referral.subject}, not a trace: ask `{referral.route}` instead.")
    return Matches.of(repository, result)


def _read_body(request: HttpRequest) -> str:
    body = request.read(MOST_LOOKUP_BYTES + 1)
    if len(body) > MOST_LOOKUP_BYTES:
        raise HttpError(413, TOO_LONG_TO_LOOK_UP)
    text = decode(body)
    if not text.strip():
        raise HttpError(400, "The body is empty: send a traceback, with curl's `--data-binary @FILE`.")
    return text
