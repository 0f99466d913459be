from django.http import HttpRequest
from ninja import Field, Path, Router, Schema
from ninja.errors import HttpError

from analysis.limits import KB
from analysis.text import decode
from dashboard.api.auth import repository_of
from dashboard.api.clusters import ClusterSummary
from history.queries import lookup as queries

router = Router(tags=["clusters"])

MOST_BYTES = 200 * KB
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


@router.post("/lookup", response=Matches, openapi_extra=_TEXT_AS_BODY)
def look_up(request: HttpRequest, owner: Path[str], name: Path[str]) -> Matches:
    """Is this known? Send a traceback, or a piece of a log. Nothing is stored."""
    repository = repository_of(request)
    found = queries.look_up(repository, _text(request))
    if found.run or found.pull or found.missing:
        raise HttpError(400, "This names a run or a pull request: ask `runs/ID` or `pulls/NUMBER` instead.")
    if found.test or found.commit:
        raise HttpError(400, "This names a test or a commit: search `tests` or `runs` instead.")
    items = [
        Match(
            error=each.title,
            is_exact=each.is_exact,
            cluster=ClusterSummary.of(repository, each.cluster_detail.cluster, each.cluster_detail.counts)
            if each.cluster_detail
            else None,
            similar=[alike.cluster.pk for alike in each.similar],
            same_words=[cluster.pk for cluster in each.by_words],
        )
        for each in found.failures
    ]
    return Matches(count=found.failure_count, items=items)


def _text(request: HttpRequest) -> str:
    body = request.read(MOST_BYTES + 1)
    if len(body) > MOST_BYTES:
        raise HttpError(413, f"A look-up may be at most {MOST_BYTES // KB} KB: send just the failure.")
    text = decode(body)
    if not text.strip():
        raise HttpError(400, "The body is empty: send a traceback, with curl's `--data-binary @FILE`.")
    return text
