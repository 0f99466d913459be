"""What a page's address asks for. A value that makes no sense is named on the page, and left out."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Max
from django.http import QueryDict

from analysis.stats.enums import State
from dashboard.pages.words import VERDICTS
from history.models import Repository
from history.queries.clusters import present_cluster
from history.queries.run_search import ANY_FAILURE, FLAKY, RunSearch
from history.queries.test import present_test
from history.queries.tests import TestSearch
from history.queries.window import CHANGES, Scope, Window

PAGE_SIZE = 50
DEFAULT_DAYS = 30
_PERIODS = (7, DEFAULT_DAYS, 90, 365)
_LONGEST_PERIOD = 36500
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Pager:
    number: int
    count: int  # of rows, over all pages

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_SIZE + 1

    @property
    def last(self) -> int:
        return min(self.number * PAGE_SIZE, self.count)


class Filters(forms.Form):
    """The period, branch and workflow, which links carry from page to page."""

    days = forms.CharField(label="period", required=False)
    branch = forms.CharField(required=False)
    workflow = forms.CharField(required=False)
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)

    def __init__(self, query: QueryDict, repository: Repository) -> None:
        super().__init__(query)
        self.repository = repository
        self.full_clean()

    def clean_days(self) -> int | None:
        days = self.cleaned_data["days"] or str(DEFAULT_DAYS)
        if days == "all":
            return None
        if not (days.isdecimal() and len(days) < 6 and 0 < int(days) <= _LONGEST_PERIOD):
            raise forms.ValidationError('Give a number of days, or "all".')
        return int(days)

    @cached_property
    def scope(self) -> Scope:
        days = self.cleaned_data.get("days", DEFAULT_DAYS)
        return Scope(self.repository, days, self.value("branch"), self.value("workflow"))

    @cached_property
    def window(self) -> Window:
        return Window(self.scope)

    @property
    def page_number(self) -> int:
        return int(self.value("page", 1))

    @property
    def offset(self) -> int:
        return (self.page_number - 1) * PAGE_SIZE

    def pager(self, count: int) -> Pager:
        return Pager(self.page_number, count)

    def value(self, name: str, default: Any = "") -> Any:
        return self.cleaned_data.get(name) or default

    @property
    def period(self) -> str:
        """To follow a figure, as in "3 failures in the last 30 days"."""
        days = self.scope.days
        return (
            "over all time" if days is None else f"in the last {days} days" if days > 1 else "since yesterday"
        )

    @cached_property
    def has_runs(self) -> bool:
        return self.scope.runs().exists()

    @cached_property
    def newest_run_at(self) -> datetime | None:
        at: datetime | None = self.repository.runs.aggregate(at=Max("created_at"))["at"]
        return at

    @cached_property
    def menus(self) -> list[tuple[str, str, list[tuple[str, str]]]]:
        """For each filter that has something to choose from: its name, its value and its choices."""
        days = self.cleaned_data.get("days", DEFAULT_DAYS)
        periods = [(str(each), f"Last {each} days") for each in sorted({*_PERIODS, days or DEFAULT_DAYS})]
        menus = [("days", str(days or "all"), [*periods, ("all", "All time")])]
        seen = list(self.repository.rollups.values_list("branch", "workflow").distinct())
        for name, everything, values in (
            ("branch", "All branches", {branch or CHANGES for branch, _ in seen}),
            ("workflow", "All workflows", {workflow for _, workflow in seen}),
        ):
            if chosen := self.value(name):
                values.add(chosen)
            if chosen or len(values) > 1:
                names = [
                    (each, "Pull requests" if each == CHANGES else each) for each in sorted(values - {""})
                ]
                menus.append((name, chosen, [("", everything), *names]))
        return menus

    @property
    def others(self) -> list[tuple[str, str]]:
        """What else the address asks for, which a change of period must keep."""
        names = (name for name in self.fields if name not in Filters.base_fields)
        return [(name, self.data[name]) for name in names if self.value(name)]


class ListFilters(Filters):
    q = forms.CharField(label="search", required=False, max_length=300)


class TestFilters(ListFilters):
    state = forms.ChoiceField(required=False, choices=[(state.value, state.title()) for state in State])
    sort = forms.ChoiceField(
        required=False,
        choices=[
            ("impact", "Most urgent"),
            ("rate", "Flake rate"),
            ("failures", "Failures"),
            ("pulls", "Pull requests hit"),
            ("recent", "Last failed"),
        ],
    )

    @property
    def search(self) -> TestSearch:
        return TestSearch(self.value("q"), self.value("state"), self.value("sort", "impact"))


class ClusterFilters(ListFilters):
    sort = forms.ChoiceField(
        required=False,
        choices=[
            ("runs", "Runs hit"),
            ("tests", "Tests hit"),
            ("pulls", "Pull requests hit"),
            ("recent", "Last seen"),
            ("newest", "First seen"),
        ],
    )


class RunFilters(ListFilters):
    """A chart's point leads here with `since` and `until`, which then stand in for the period."""

    verdict = forms.ChoiceField(
        required=False,
        choices=[
            ("", "All runs"),
            (ANY_FAILURE, "With a failure"),
            (FLAKY, "Turned red by a flake"),
            ("Most urgent verdict", [(verdict.value, word.label) for verdict, word in VERDICTS.items()]),
        ],
    )
    test = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    cluster = forms.IntegerField(required=False, min_value=1, max_value=_LARGEST_ID)
    since = forms.DateField(required=False)
    until = forms.DateField(required=False)

    def clean_test(self) -> Any:
        pk = self.cleaned_data["test"]
        return pk and _found(present_test(self.repository, pk), "test")

    def clean_cluster(self) -> Any:
        pk = self.cleaned_data["cluster"]
        return pk and _found(present_cluster(self.repository, pk), "cluster")

    def clean(self) -> None:
        since, until = self.value("since"), self.value("until")
        if (since or until) and not (
            since and until and date(1970, 1, 1) <= since <= until < date(2200, 1, 1)
        ):
            self.cleaned_data.pop("since", None)
            self.add_error("until", 'Give both "since" and "until", the earlier one first.')

    @cached_property
    def scope(self) -> Scope:
        scope, until = super().scope, self.value("until")
        return replace(scope, days=(until - self.value("since")).days, last_day=until) if until else scope

    @property
    def period(self) -> str:
        return "on those days" if self.value("until") else super().period

    @property
    def search(self) -> RunSearch:
        test, cluster = self.value("test", None), self.value("cluster", None)
        return RunSearch(self.value("q"), self.value("verdict"), test, cluster)


def _found(thing: object, noun: str) -> object:
    if thing is None:
        raise forms.ValidationError(f"This repository has no such {noun}.")
    return thing
