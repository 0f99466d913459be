"""Reads a page's query string. A value that makes no sense is left out, and the page says so."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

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
from history.queries.period import BadDates, Period
from history.queries.period_stats import PeriodStats
from history.queries.run_search import ANY_FAILURE, FLAKY, RunSearch
from history.queries.scope import CHANGES, DEFAULT_DAYS, RunScope

_PERIODS_OFFERED = (7, DEFAULT_DAYS, 90, 365)
_LARGEST_ID = 2**63 - 1
# An option of the period menu has one value, so there a pair of dates is `days=2026-03-01..2026-03-31`.
_DATE_SEPARATOR = ".."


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


class _DayField(forms.DateField):
    input_formats = ("%Y-%m-%d",)  # 03/04/2026 is March to some and April to others
    default_error_messages = {"invalid": "Give a real date, written like 2026-03-31."}


class PeriodFilter(forms.Form):
    """The only filter of the pages that span repositories. `since` and `until` take the place of `days`."""

    days = forms.CharField(label="period", required=False)
    since = _DayField(required=False)
    until = _DayField(required=False)

    def __init__(self, query: QueryDict) -> None:
        query = query.copy()
        since, separator, until = query.get("days", "").partition(_DATE_SEPARATOR)
        if separator:
            del query["days"]
            query.setdefault("since", since)
            query.setdefault("until", until)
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

    def clean(self) -> None:
        since = self.cleaned_data.get("since")
        until = self.cleaned_data.get("until")
        if self.date_errors or not (since or until):
            return
        try:
            self.cleaned_data["fixed_period"] = Period.from_request(since, until)
        except BadDates as error:
            self.add_error("until", str(error))

    @property
    def date_errors(self) -> list[str]:
        """What is wrong with the dates. Both may have the same fault, which is given once."""
        errors = [*self.errors.get("since", []), *self.errors.get("until", [])]
        return list(dict.fromkeys(map(str, errors)))

    @property
    def days_chosen(self) -> Period:
        period: Period | None = self.cleaned_data.get("fixed_period")
        return period or Period(self.cleaned_data.get("days", DEFAULT_DAYS))

    @property
    def query(self) -> str:
        """What to add to a link so that it keeps the period."""
        period = self.days_chosen
        if period.has_fixed_dates:
            return "?" + urlencode({"since": period.first_day, "until": period.last_day})
        if period.days == DEFAULT_DAYS:
            return ""
        return f"?days={period.days or 'all'}"

    @property
    def period(self) -> str:
        """The period in words, to follow a figure, as in "3 failures in the last 30 days"."""
        period = self.days_chosen
        if period.is_all_time:
            return "over all time"
        if period.has_fixed_dates:
            preposition = "from" if period.days else "on"
            return f"{preposition} {period.dates}"
        if period.days == 1:
            return "since yesterday"
        return f"in the last {period.days} days"

    @cached_property
    def menus(self) -> list[Menu]:
        return [self._period_menu()]

    def _period_menu(self) -> Menu:
        period = self.days_chosen
        labels = {}
        for days in _PERIODS_OFFERED:
            labels[str(days)] = f"Last {days} days"
        labels["all"] = "All time"

        if period.has_fixed_dates:
            chosen = f"{period.first_day}{_DATE_SEPARATOR}{period.last_day}"
            label = str(period.dates)
        else:
            chosen = str(period.days or "all")
            label = "Since yesterday" if period.days == 1 else f"Last {period.days} days"
        labels.setdefault(chosen, label)
        return Menu("days", chosen, list(labels.items()))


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
        scope = RunScope(self.repository, branch=self.value("branch"), workflow=self.value("workflow"))
        return scope.during(self.days_chosen)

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
        # Retention deletes old runs, and keeps their rollups.
        return self.scope.runs().exists() or self.scope.rollups().exists()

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

    @property
    def search(self) -> RunSearch:
        return RunSearch(
            text=self.value("q"),
            verdict=self.value("verdict"),
            test=self.value("test", None),
            cluster=self.value("cluster", None),
        )
