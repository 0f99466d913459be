"""Reads a page's query string. A value that makes no sense is left out, and the page says so."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.db.models import Max
from django.http import QueryDict

from analysis.stats.enums import State
from dashboard.pages.labels import VERDICTS
from history.models import Cluster, Repository, Test
from history.queries.clusters import resolve_cluster
from history.queries.list_filters import (
    DEFAULT_CLUSTER_ORDER,
    DEFAULT_TEST_ORDER_ON_PAGES,
    LONGEST_PERIOD,
    LONGEST_SEARCH,
    PAGE_SIZE,
    ClusterOrder,
    ClusterSearch,
    TestOrder,
    TestSearch,
)
from history.queries.period import Period
from history.queries.period_stats import PeriodStats
from history.queries.run_search import ANY_FAILURE, FLAKY, RunSearch
from history.queries.scope import CHANGES, DEFAULT_DAYS, RunScope

_PERIODS_OFFERED = (7, DEFAULT_DAYS, 90, 365)
_LARGEST_ID = 2**63 - 1
# Arithmetic on dates far outside these would overflow.
_EARLIEST_DAY = date(1970, 1, 1)
_LATEST_DAY = date(2199, 12, 31)


@dataclass(frozen=True)
class Pager:
    number: int  # of this page
    count: int  # of rows, over all pages

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_SIZE + 1

    @property
    def last(self) -> int:
        return min(self.number * PAGE_SIZE, self.count)


class Menu(NamedTuple):
    name: str
    chosen: str
    choices: list[tuple[str, str]]  # values with their labels


class PeriodFilter(forms.Form):
    """The only filter of the pages that span repositories."""

    days = forms.CharField(label="period", required=False)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.full_clean()

    def clean_days(self) -> int | None:
        days = self.cleaned_data["days"] or str(DEFAULT_DAYS)
        if days == "all":
            return None
        is_short_number = days.isdecimal() and len(days) <= len(str(LONGEST_PERIOD))
        if not is_short_number or not 0 < int(days) <= LONGEST_PERIOD:
            raise forms.ValidationError('Give a number of days, or "all".')
        return int(days)

    @property
    def days_chosen(self) -> Period:
        return Period(self.cleaned_data.get("days", DEFAULT_DAYS))

    @property
    def query(self) -> str:
        """What to add to a link so that it keeps the period."""
        if self.days_chosen.days == DEFAULT_DAYS:
            return ""
        return f"?days={self.days_chosen.days or 'all'}"

    @property
    def period(self) -> str:
        """The period in words, to follow a figure, as in "3 failures in the last 30 days"."""
        days = self.days_chosen.days
        if days is None:
            return "over all time"
        if days > 1:
            return f"in the last {days} days"
        return "since yesterday"

    @cached_property
    def menus(self) -> list[Menu]:
        return [self._period_menu()]

    def _period_menu(self) -> Menu:
        chosen_days = self.days_chosen.days
        choices = []
        for days in sorted({*_PERIODS_OFFERED, chosen_days or DEFAULT_DAYS}):
            choices.append((str(days), f"Last {days} days"))
        choices.append(("all", "All time"))
        return Menu("days", str(chosen_days or "all"), choices)


class Filters(PeriodFilter):
    """The period, branch and workflow, which links keep from page to page."""

    branch = forms.CharField(required=False)
    workflow = forms.CharField(required=False)
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)

    def __init__(self, query: QueryDict, repository: Repository) -> None:
        self.repository = repository
        super().__init__(query)

    def value(self, name: str, default: Any = "") -> Any:
        """Return a field's cleaned value, or the default if it is missing or invalid."""
        return self.cleaned_data.get(name) or default

    @cached_property
    def scope(self) -> RunScope:
        return RunScope(self.repository, self.days_chosen.days, self.value("branch"), self.value("workflow"))

    @cached_property
    def stats(self) -> PeriodStats:
        return PeriodStats(self.scope)

    @property
    def page_number(self) -> int:
        return int(self.value("page", 1))

    @property
    def offset(self) -> int:
        return (self.page_number - 1) * PAGE_SIZE

    def pager(self, count: int) -> Pager:
        return Pager(self.page_number, count)

    @cached_property
    def has_runs(self) -> bool:
        return self.scope.runs().exists()

    @cached_property
    def newest_run_at(self) -> datetime | None:
        at: datetime | None = self.repository.runs.aggregate(at=Max("created_at"))["at"]
        return at

    @cached_property
    def menus(self) -> list[Menu]:
        """The drop-down menus, for those filters that have something to choose from."""
        branches = set()
        workflows = set()
        for branch, workflow in self.repository.rollups.values_list("branch", "workflow").distinct():
            branches.add(branch or CHANGES)
            workflows.add(workflow)

        menus = [self._period_menu()]
        if self.value("branch") or len(branches) > 1:
            menus.append(self._menu("branch", "All branches", branches))
        if self.value("workflow") or len(workflows) > 1:
            menus.append(self._menu("workflow", "All workflows", workflows))
        return menus

    def _menu(self, name: str, label_for_all: str, values: set[str]) -> Menu:
        chosen = self.value(name)
        choices = [("", label_for_all)]
        for value in sorted(values | {chosen}):
            if value == CHANGES:
                choices.append((value, "Pull requests"))
            elif value:
                choices.append((value, value))
        return Menu(name, chosen, choices)

    @property
    def other_parameters(self) -> list[tuple[str, str]]:
        """The names and values of a subclass's own filters, which a change of period must keep."""
        parameters = []
        for name in self.fields:
            if name not in Filters.base_fields and self.value(name):
                parameters.append((name, self.data[name]))
        return parameters


class ListFilters(Filters):
    q = forms.CharField(label="search", required=False, max_length=LONGEST_SEARCH)


class TestFilters(ListFilters):
    state = forms.ChoiceField(required=False, choices=[(state.value, state.title()) for state in State])
    sort = forms.ChoiceField(required=False, choices=TestOrder.choices)

    @property
    def search(self) -> TestSearch:
        order = TestOrder(self.value("sort", DEFAULT_TEST_ORDER_ON_PAGES))
        return TestSearch(self.value("q"), self.value("state"), order)


class ClusterFilters(ListFilters):
    sort = forms.ChoiceField(required=False, choices=ClusterOrder.choices)

    @property
    def search(self) -> ClusterSearch:
        return ClusterSearch(self.value("q"), ClusterOrder(self.value("sort", DEFAULT_CLUSTER_ORDER)))


class RunFilters(ListFilters):
    """A point of a chart links here with `since` and `until`, which then replace the period."""

    verdict = forms.ChoiceField(
        required=False,
        choices=[
            ("", "All runs"),
            (ANY_FAILURE, "With a failure"),
            (FLAKY, "Turned red by a flake"),
            ("Most urgent verdict", [(str(verdict), label.text) for verdict, label in VERDICTS.items()]),
        ],
    )
    test = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    cluster = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    since = forms.DateField(required=False)
    until = forms.DateField(required=False)

    def clean_test(self) -> Test | None:
        if self.cleaned_data["test"] is None:
            return None
        test = self.repository.tests.resolve(self.cleaned_data["test"])
        if test is None:
            raise forms.ValidationError("This repository has no such test.")
        return test

    def clean_cluster(self) -> Cluster | None:
        if self.cleaned_data["cluster"] is None:
            return None
        cluster = resolve_cluster(self.repository, self.cleaned_data["cluster"])
        if cluster is None:
            raise forms.ValidationError("This repository has no such cluster.")
        return cluster

    def clean(self) -> None:
        since = self.value("since")
        until = self.value("until")
        if not since and not until:
            return
        if since and until and _EARLIEST_DAY <= since <= until <= _LATEST_DAY:
            return
        self.cleaned_data.pop("since", None)
        self.add_error("until", 'Give both "since" and "until", the earlier one first.')

    @cached_property
    def scope(self) -> RunScope:
        until = self.value("until")
        if not until:
            return super().scope
        return replace(super().scope, days=(until - self.value("since")).days, last_day=until)

    @property
    def period(self) -> str:
        if self.value("until"):
            return "on those days"
        return super().period

    @property
    def search(self) -> RunSearch:
        return RunSearch(
            text=self.value("q"),
            verdict=self.value("verdict"),
            test=self.value("test", None),
            cluster=self.value("cluster", None),
        )
