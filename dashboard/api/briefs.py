from django.http import HttpRequest
from ninja import Field, Path, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import repository_of
from dashboard.api.shared import Repeat
from history.queries.clusters import resolve_cluster
from verdicts.brief import Brief, brief_as_json

router = Router(tags=["briefs"])


class BriefTest(Schema):
    id: int
    name: str
    keys: list[str] = Field(description="The identities that our readers may give it.")


class BriefCluster(Schema):
    id: int
    title: str


class BriefRate(Schema):
    flakes: int
    runs: int


class BriefDetail(Schema):
    """What is needed to fix a test or a cluster."""

    repository: str
    test: BriefTest | None
    cluster: BriefCluster | None
    url: str
    rate: BriefRate = Field(description="Of the last 30 days, or of all time if it didn't fail in those.")
    clean_runs_needed: int | None = Field(description="To count as fixed. Null if it never flaked.")
    repeat: Repeat | None = Field(description="Null if it never flaked.")
    markdown: str


@router.get("/tests/{id}/brief", response=BriefDetail)
def get_test_brief(request: HttpRequest, owner: Path[str], name: Path[str], id: int) -> BriefDetail:
    repository = repository_of(request)
    test = repository.tests.resolve(id)
    if test is None:
        raise HttpError(404, f"There is no test {id} in {repository.full_name}.")
    return BriefDetail.model_validate(brief_as_json(Brief(test)))


@router.get("/clusters/{id}/brief", response=BriefDetail)
def get_cluster_brief(request: HttpRequest, owner: Path[str], name: Path[str], id: int) -> BriefDetail:
    repository = repository_of(request)
    cluster = resolve_cluster(repository, id)
    if cluster is None:
        raise HttpError(404, f"There is no cluster {id} in {repository.full_name}.")
    return BriefDetail.model_validate(brief_as_json(Brief(cluster)))
