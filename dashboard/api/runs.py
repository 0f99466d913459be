from django.http import HttpRequest
from ninja import Path, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import repository_of
from dashboard.api.verdicts import JudgedFailure
from history.models import Attempt
from history.queries.verdicts import verdicts_of

router = Router(tags=["runs"])


class AttemptOut(Schema):
    failures: list[JudgedFailure]


@router.get("/runs/{key}/attempts/{number}", response=AttemptOut)
def get_attempt(request: HttpRequest, owner: Path[str], name: Path[str], key: str, number: int) -> AttemptOut:
    repository = repository_of(request)
    attempt = Attempt.objects.filter(run__repository=repository, run__key=key, number=number).first()
    if attempt is None:
        raise HttpError(404, f"There is no attempt {number} of run {key} here.")
    judged = verdicts_of(repository, [attempt])
    return AttemptOut(failures=[JudgedFailure.of(repository, each) for each in judged])
