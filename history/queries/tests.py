"""Lists of tests."""

from dataclasses import dataclass

from analysis.stats.rates import Rate
from history.models import Test
from history.queries.window import Window


@dataclass(frozen=True)
class Listed:
    test: Test
    rate: Rate

    @property
    def first_seen_commit(self) -> str | None:
        first = self.test.first_failure
        return (first.job.attempt.run.sha or None) if first else None


def flakiest_first(window: Window, offset: int, limit: int) -> tuple[int, list[Listed]]:
    """How many tests there are, and a page of them. Those with no flake follow in the order we met them."""
    tests = window.scope.repository.tests.filter(joined_to=None)
    flaky = window.flakiest()
    ids = flaky[offset : offset + limit]
    if len(ids) < limit:
        ranked = set(flaky)
        others = [
            pk
            for pk in tests.order_by("pk").values_list("pk", flat=True)[: offset + limit]
            if pk not in ranked
        ]
        ids += others[max(offset - len(flaky), 0) :][: limit - len(ids)]
    found = Test.objects.select_related("first_failure__job__attempt__run").in_bulk(ids)
    rates = window.rates(ids)
    return tests.count(), [Listed(found[pk], rates[pk]) for pk in ids]
