from django.http import HttpRequest
from ninja import Path, Query, Router, Schema

from analysis.stats.words import State
from dashboard.api.auth import repository_of
from dashboard.api.period import Paging, Period
from history.queries.tests import flakiest_first
from history.queries.window import Window

router = Router(tags=["tests"])


class TestRow(Schema):
    id: int
    name: str
    state: State
    runs: int
    flakes: int
    flake_rate: float
    first_seen_commit: str | None


class TestList(Schema):
    count: int
    items: list[TestRow]


@router.get("/tests", response=TestList)
def list_tests(
    request: HttpRequest, owner: Path[str], name: Path[str], period: Query[Period], paging: Query[Paging]
) -> TestList:
    count, page = flakiest_first(Window(period.of(repository_of(request))), paging.offset, paging.limit)
    items = [
        TestRow(
            id=each.test.pk,
            name=each.test.name,
            state=State(each.test.state),
            runs=each.rate.runs,
            flakes=each.rate.flakes,
            flake_rate=each.rate.value,
            first_seen_commit=each.first_seen_commit,
        )
        for each in page
    ]
    return TestList(count=count, items=items)
