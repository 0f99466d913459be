from django.http import HttpRequest
from ninja import Path, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import repository_of

router = Router(tags=["clusters"])


class ClusterOut(Schema):
    id: int
    first_seen_commit: str | None


@router.get("/clusters/{id}", response=ClusterOut)
def get_cluster(request: HttpRequest, owner: Path[str], name: Path[str], id: int) -> ClusterOut:
    cluster = repository_of(request).clusters.filter(pk=id).first()
    if cluster is None:
        raise HttpError(404, f"There is no cluster {id} here.")
    first = cluster.first_failure
    return ClusterOut(id=cluster.pk, first_seen_commit=(first.job.attempt.run.sha or None) if first else None)
