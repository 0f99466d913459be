"""Lists of tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pandas as pd
from django.db.models import QuerySet

from analysis.results import TestName
from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history import bulk
from history.expressions import has_word
from history.models import Repository, Test
from history.queries.insights import owners_of
from history.queries.window import Window, count_distinct

# Each order's columns of `_Ranking.table`, all descending.
ORDERS = {
    "impact": ["urgency", "pulls", "failures"],
    "rate": ["rate", "flakes"],
    "failures": ["failures"],
    "pulls": ["pulls", "failures"],
    "recent": ["last_at"],
}
_URGENCY = {State.BROKEN: 3, State.FLAKY: 2, State.RESOLVED: 1}


@dataclass(frozen=True)
class TestSearch:
    # Every word of it is in the name. One like @team names an owner instead, and since owners aren't
    # stored, finds only tests that failed in the window or aren't healthy.
    text: str = ""
    state: str = ""
    order: str = "rate"  # of `ORDERS`

    @property
    def words(self) -> list[str]:
        return [word for word in self.text.split() if not word.startswith("@")]

    @property
    def owners(self) -> set[str]:
        return {word.lower() for word in self.text.split() if word.startswith("@")}


@dataclass(frozen=True)
class Listed:
    test: Test  # with the run of its first failure loaded
    rate: Rate
    failures: int  # flakes or not, re-runs included
    pulls_hit: int  # pull requests that it turned red
    last_failed_at: datetime | None
    owners: tuple[str, ...]

    @property
    def first_seen_commit(self) -> str | None:
        first = self.test.first_failure
        return (first.job.attempt.run.sha or None) if first else None


@dataclass(frozen=True)
class TestList:
    count: int
    states: dict[State, int]  # of the tests that fit the text
    items: list[Listed]


def list_tests(window: Window, search: TestSearch, offset: int, limit: int) -> TestList:
    """Tests with nothing to rank them by follow the others, in the order that we met them."""
    ranking = _Ranking(window)
    found = _Found(ranking, search)
    return TestList(found.count, found.states, ranking.listed(found.ids(offset, limit)))


def every_test(window: Window, search: TestSearch) -> Iterator[Listed]:
    """As `list_tests` without end, loaded bit by bit."""
    ranking = _Ranking(window)
    found = _Found(ranking, search)
    for batch in bulk.batches(found.ids(0, found.count)):
        yield from ranking.listed(batch)


def describe_tests(window: Window, test_ids: Sequence[int]) -> list[Listed]:
    return _Ranking(window, only=test_ids).listed(test_ids)


class _Found:
    """The tests that fit a search, in its order."""

    def __init__(self, ranking: "_Ranking", search: TestSearch) -> None:
        repository, table = ranking.window.scope.repository, ranking.table
        self._tests = repository.tests.filter(joined_to=None)
        for word in search.words:
            self._tests = self._tests.filter(has_word("name", word))
        self._in_order: Sequence[int] | QuerySet[Test, int] = self._tests.order_by("pk").values_list(
            "pk", flat=True
        )
        if search.text:
            fitting = (
                _owned_by(search.owners, repository, self._tests, table.index.tolist())
                if search.owners
                else list(self._tests.values_list("pk", flat=True))
            )
            self._in_order = sorted(fitting)  # so that the names are searched only once
            total, table = len(fitting), table[table.index.isin(fitting)]
        else:
            # Counted this way, it reads an index and not every test.
            total = repository.tests.count() - len(Test.objects.joined_in(repository))
        states = Counter(ranking.states[pk] for pk in table.index.tolist() if pk in ranking.states)
        states[State.HEALTHY] = total - states.total()
        self.states = {state: states[state] for state in State}
        self.count = states[State(search.state)] if search.state else total
        self._in_table = set(table.index.tolist())
        if search.state:
            table = table[table["urgency"] == _URGENCY.get(State(search.state), 0)]
        self._ranked = table.sort_values(ORDERS[search.order], ascending=False, kind="stable").index.tolist()

    def ids(self, offset: int, limit: int) -> list[int]:
        ids: list[int] = self._ranked[offset : offset + limit]
        if len(ids) == limit or self.count <= max(len(self._ranked), offset):
            return ids
        start = max(offset - len(self._ranked), 0)
        end = start + limit - len(ids)
        first = self._in_order[: len(self._in_table) + end]
        return ids + [pk for pk in first if pk not in self._in_table][start:end]


def _owned_by(owners: set[str], repository: Repository, tests: QuerySet[Test], among: list[int]) -> list[int]:
    named = tests.only(*TestName._fields, "repository")
    found = owners_of(repository, (test for ids in bulk.batches(among) for test in named.filter(pk__in=ids)))
    return [pk for pk, its in found.items() if owners <= {owner.lower() for owner in its}]


class _Ranking:
    def __init__(self, window: Window, only: Sequence[int] | None = None) -> None:
        self.window = window
        failures = window.failures
        self._failures = failures if only is None else failures[failures["test"].isin(only)]

    @cached_property
    def states(self) -> dict[int, State]:
        """Of the tests that aren't healthy."""
        tests = self.window.scope.repository.tests.filter(state__in=list(_URGENCY))
        rows = tests.values_list("pk", "state", "joined_to")
        named = {state.value: state for state in State}
        return {pk: named[state] for pk, state, joined_to in rows if not joined_to}

    @cached_property
    def hits(self) -> pd.DataFrame:
        """By id, the tests that failed in the window."""
        failures = self._failures
        times = failures.groupby("test")["at"]
        hits = pd.DataFrame({"failures": times.size(), "last_at": times.max()}).drop(0, errors="ignore")
        pulls = count_distinct(failures["pull"] * ~failures["on_retry"], by=failures["test"])
        return hits.assign(pulls=pulls.reindex(hits.index, fill_value=0))

    @cached_property
    def table(self) -> pd.DataFrame:
        """By rising id, the tests that failed in the window or aren't healthy."""
        ids = np.union1d(self.hits.index.to_numpy(), np.array(list(self.states), np.int64))
        flakes = self.window.flakes.reindex(ids, fill_value=0).to_numpy()
        return self.hits.reindex(ids, fill_value=0).assign(
            flakes=flakes,
            rate=flakes / np.maximum(np.maximum(self.window.runs_of(ids), flakes), 1),
            urgency=[_URGENCY.get(self.states.get(pk, State.HEALTHY), 0) for pk in ids.tolist()],
        )

    def listed(self, ids: Sequence[int]) -> list[Listed]:
        tests = Test.objects.select_related("first_failure__job__attempt__run__pull").defer(
            "first_failure__packed_text", "first_failure__packed_excerpt", "first_failure__explanation"
        )
        found = {test.pk: test for batch in bulk.batches(ids, 1000) for test in tests.filter(pk__in=batch)}
        rates = self.window.rates(ids)
        hits = (
            self.hits.reindex(list(ids), fill_value=0)[["failures", "pulls", "last_at"]].to_numpy().tolist()
        )
        owners = owners_of(self.window.scope.repository, found.values())
        return [
            Listed(found[pk], rates[pk], failures, pulls, _time(at), owners[pk])
            for pk, (failures, pulls, at) in zip(ids, hits, strict=True)
        ]


def _time(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
