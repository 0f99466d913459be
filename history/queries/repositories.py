"""Loads the list of repositories."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import QuerySet, Sum
from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.models import DailyRollup, Repository, Test
from history.queries.scope import DEFAULT_DAYS


@dataclass(frozen=True)
class RepositoryRow:
    repository: Repository
    flaky_runs: Rate  # runs that a flake turned red, among all runs
    daily: list[Rate]  # the same for each day, oldest first
    flaky_tests: int
    broken_tests: int
    has_runs: bool  # at any time


def worst_repositories_first(repositories: QuerySet[Repository]) -> list[RepositoryRow]:
    """Order the repositories by the share of runs that flakes turned red in the last `DEFAULT_DAYS`."""
    first_day = timezone.now().date() - timedelta(days=DEFAULT_DAYS)
    days = [first_day + timedelta(days=number) for number in range(DEFAULT_DAYS + 1)]
    rollups = DailyRollup.objects.filter(repository__in=repositories)
    daily_rates = _daily_rates(rollups.filter(day__gte=first_day))
    ids_with_runs = set(rollups.values_list("repository", flat=True).distinct())
    test_counts = _count_flaky_and_broken_tests(repositories)

    rows = []
    for repository in repositories.defer("codeowners"):
        daily = []
        total = Rate(0, 0)
        for day in days:
            rate = daily_rates.get((repository.pk, day), Rate(0, 0))
            daily.append(rate)
            total = Rate(total.flakes + rate.flakes, total.runs + rate.runs)
        row = RepositoryRow(
            repository=repository,
            flaky_runs=total,
            daily=daily,
            flaky_tests=test_counts[repository.pk, State.FLAKY],
            broken_tests=test_counts[repository.pk, State.BROKEN],
            has_runs=repository.pk in ids_with_runs,
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (-row.flaky_runs.value, row.repository.full_name.lower()))


def _daily_rates(rollups: QuerySet[DailyRollup]) -> dict[tuple[int, date], Rate]:
    """Return, by repository id and day, the share of runs that flakes turned red."""
    sums = rollups.values_list("repository", "day").annotate(Sum("flaky_runs"), Sum("runs"))
    rates = {}
    for repository_id, day, flaky_runs, runs in sums:
        rates[repository_id, day] = Rate(flaky_runs, runs)
    return rates


def _count_flaky_and_broken_tests(repositories: QuerySet[Repository]) -> Counter[tuple[int, str]]:
    """Count them by repository id and state."""
    tests = Test.objects.filter(repository__in=repositories, state__in=[State.FLAKY, State.BROKEN])
    counts = Counter[tuple[int, str]]()
    # Old names are left out here: given `current()`, SQLite would choose the wrong index.
    for repository_id, state, joined_to in tests.values_list("repository", "state", "joined_to"):
        if not joined_to:
            counts[repository_id, state] += 1
    return counts
