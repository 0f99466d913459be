"""Reads the period from a page's query string: a number of days, all time, or a pair of dates."""

from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from history.queries.list_filters import LONGEST_PERIOD
from history.queries.period import BadDates, Period
from history.queries.scope import DEFAULT_DAYS

_PERIODS_OFFERED = (7, DEFAULT_DAYS, 90, 365)
# An option of the period menu has one value, so there a pair of dates is `days=2026-03-01..2026-03-31`.
_DATE_SEPARATOR = ".."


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
