from typing import Self

from django.http import HttpRequest
from ninja import Field, Path, Router, Schema
from ninja.errors import HttpError

from analysis.limits import MOST_LOOKUP_BYTES, TOO_LONG_TO_LOOK_UP
from analysis.text import decode
from dashboard.api.auth import repository_of
from dashboard.api.clusters import ClusterSummary
from history.models import Repository
from history.queries import lookup as queries

router = Router(tags=["clusters"])

_TEXT_AS_BODY = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


class Match(Schema):
    error: str
    is_exact: bool = Field(description="This very failure has been seen, and not just its cluster.")
    cluster: ClusterSummary | None = Field(description="Counted over all time. Null if it is new.")
    similar: list[int] = Field(description="Ids of clusters that look alike.")
    same_words: list[int] = Field(description="For text with no frames: ids of clusters with its words.")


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
            match = Match(
                error=failure.title,
                is_exact=failure.is_exact,
                cluster=summary,
                similar=[similar.cluster.pk for similar in failure.similar],
                same_words=[cluster.pk for cluster in failure.by_words],
            )
            items.append(match)
        return cls(count=result.failure_count, items=items)


@router.post("/lookup", response=Matches, openapi_extra=_TEXT_AS_BODY)
def look_up(request: HttpRequest, owner: Path[str], name: Path[str]) -> Matches:
    """Is this known? Send a traceback, or a piece of a log. Nothing is stored."""
    repository = repository_of(request)
    result = queries.look_up(repository, _read_body(request))
    if result.run or result.pull or result.missing:
        raise HttpError(400, "This names a run or a pull request: ask `runs/ID` or `pulls/NUMBER` instead.")
    if result.test or result.commit:
        raise HttpError(400, "This names a test or a commit: search `tests` or `runs` instead.")
    return Matches.of(repository, result)


def _read_body(request: HttpRequest) -> str:
    body = request.read(MOST_LOOKUP_BYTES + 1)
    if len(body) > MOST_LOOKUP_BYTES:
        raise HttpError(413, TOO_LONG_TO_LOOK_UP)
    text = decode(body)
    if not text.strip():
        raise HttpError(400, "The body is empty: send a traceback, with curl's `--data-binary @FILE`.")
    return text
