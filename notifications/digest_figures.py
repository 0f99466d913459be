"""Loads what a channel's digest is about. It uses the pages' own queries, so that the two agree."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from django.utils import timezone

from analysis.stats.enums import State
from history.expressions import Among
from history.models import Quarantine, Repository, Test
from history.queries.insights import Cost, owners_of
from history.queries.insights.costs import find_cost
from history.queries.owners import OwnerFigures, OwnerStats
from history.queries.ownership import Ownership
from history.queries.period_stats import PeriodStats
from history.queries.repositories import AllRepositories, RepositoryRow
from history.queries.scope import RunScope
from history.queries.worst_causes import CauseRow, worst_flakes
from history.triage.quarantines import quarantine_list
from notifications.models import Channel

FLAKES_SHOWN = 5


class CostlyFlake(NamedTuple):
    row: CauseRow
    cost: Cost


@dataclass(frozen=True)
class Digest:
    """The last seven whole days of a channel's repository, or of its owners' tests there."""

    first_day: date
    last_day: date
    totals: RepositoryRow | OwnerFigures
    costliest: list[CostlyFlake]
    fixed: list[Test]
    overdue: list[Quarantine]


def load_digest(channel: Channel) -> Digest:
    repository = channel.repository
    last_day = timezone.now().date() - timedelta(days=1)
    week = RunScope(repository, days=6, last_day=last_day)
    assert week.first_day

    totals: RepositoryRow | OwnerFigures
    if channel.owners:
        owner_stats = OwnerStats(Ownership([repository]), [repository], week.period)
        tests = owner_stats.tests_of(channel.owners)
        totals = owner_stats.figures_of(tests)
        test_ids = {test.id for test in tests}
    else:
        totals = AllRepositories(Repository.objects.filter(pk=repository.pk), week.period).rows[0]
        test_ids = None

    costliest = []
    for row in worst_flakes(PeriodStats(week), FLAKES_SHOWN, test_ids):
        costliest.append(CostlyFlake(row, _cost_of(row, week)))
    return Digest(week.first_day, last_day, totals, costliest, _fixed(channel, week), _overdue(channel))


def _cost_of(row: CauseRow, week: RunScope) -> Cost:
    repository = week.repository
    old_names = repository.tests.filter(Among("joined_to", row.cause.test_ids))
    test_ids = [*row.cause.test_ids, *old_names.values_list("pk", flat=True)]
    flakes = repository.failures.counted().filter(week.run_filter("job__attempt__run__"), is_flake=True)
    return find_cost(flakes.filter(Among("test", test_ids), Among("fingerprint", row.cause.fingerprint_ids)))


def _fixed(channel: Channel, week: RunScope) -> list[Test]:
    resolved = channel.repository.tests.current().filter(state=State.RESOLVED)
    tests = list(resolved.filter(state_since__date__range=(week.first_day, week.last_day)).order_by("pk"))
    owners = owners_of(channel.repository, tests)
    return [test for test in tests if channel.wants_owners(owners[test.pk])]


def _overdue(channel: Channel) -> list[Quarantine]:
    overdue = [entry.quarantine for entry in quarantine_list(channel.repository) if entry.is_overdue]
    owners = owners_of(channel.repository, [quarantine.test for quarantine in overdue])
    wanted = []
    for quarantine in overdue:
        if channel.wants_owners([quarantine.owner, *owners[quarantine.test_id]]):
            wanted.append(quarantine)
    return wanted
