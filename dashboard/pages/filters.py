"""Reads a page's query string. A value that makes no sense is left out, and the page says so."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Max
from django.http import QueryDict
from django.utils.text import Truncator

from analysis.stats.enums import State
from dashboard.pages.labels import VERDICTS
from dashboard.pages.period_filter import Menu, PeriodFilter
from history.models import Cluster, Repository, Test
from history.queries.clusters import resolve_cluster
from history.queries.list_filters import (
    DEFAULT_CLUSTER_ORDER,
    DEFAULT_TEST_ORDER_ON_PAGES,
    LONGEST_SEARCH,
    PAGE_SIZE,
    ClusterOrder,
    ClusterSearch,
    TestOrder,
    TestSearch,
)
from history.queries.nearest_periods import nearest_periods_with_runs
from history.queries.period import Period
from history.queries.period_stats import PeriodStats
from history.queries.run_search import ANY_FAILURE, FLAKY, RunSearch
from history.queries.scope import CHANGES, RunScope

_LONGEST_NAME = 40  # of a branch or a workflow, in a sentence
_LARGEST_ID = 2**63 - 1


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
    def place(self) -> str:
        """The workflow and the branch in words, as in "in ci.yml on main". Empty if neither is chosen."""
        words = []
        if self.scope.workflow:
            words.append(f"in {Truncator(self.scope.workflow).chars(_LONGEST_NAME)}")
        if self.scope.branch == CHANGES:
            words.append("on pull requests")
        elif self.scope.branch:
            words.append(f"on {Truncator(self.scope.branch).chars(_LONGEST_NAME)}")
        return " ".join(words)

    @property
    def period(self) -> str:
        """With the `place`, since "nothing failed in the last 7 days" may be untrue of other workflows."""
        return f"{super().period} {self.place}".strip()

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
    def nearest_periods(self) -> list[Period]:
        return nearest_periods_with_runs(self.scope)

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
    def reaches_pruned_days(self) -> bool:
        pruned_before = self.repository.pruned_before
        if pruned_before is None:
            return False
        return self.scope.rollups().filter(day__lt=pruned_before).exists()

    @property
    def search(self) -> RunSearch:
        return RunSearch(
            text=self.value("q"),
            verdict=self.value("verdict"),
            test=self.value("test", None),
            cluster=self.value("cluster", None),
        )
