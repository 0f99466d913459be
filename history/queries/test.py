"""One test in full."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Case, QuerySet, When
from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.models import Failure, FailureMode, Quarantine, Repository, Test
from history.packing import IdCounts
from history.queries.failures import latest_failures
from history.queries.periods import Steps
from history.queries.tests import Listed, describe_tests
from history.queries.window import Window

SHOWN = 10  # ways of failing, and failures


@dataclass(frozen=True)
class TestStory:
    listed: Listed
    old_names: list[Test]
    steps: Steps
    rates: list[Rate]
    hidden: int  # failures that a retry inside the job hid
    ways: list[FailureMode]  # of all time, with their fingerprints and clusters
    way_count: int
    latest: list[Failure]  # of all time
    quarantine: Quarantine | None  # unreleased, though perhaps overdue

    @property
    def is_overdue(self) -> bool:
        return self.quarantine is not None and self.quarantine.expires_at <= timezone.now()


def story_of_test(window: Window, test: Test) -> TestStory:
    old_names = list(test.aliases.all())
    names = [test.pk, *(old.pk for old in old_names)]
    steps = Steps.over(window.scope)
    failures = window.failures[window.failures["test"] == test.pk]
    firsts = failures[failures["is_first_try"]]
    flakes = steps.sums(firsts["day"][firsts["is_flake"]])
    ways = ways_of(test)
    return TestStory(
        listed=describe_tests(window, [test.pk])[0],
        old_names=old_names,
        steps=steps,
        rates=list(map(Rate, flakes, _runs(window, names, steps))),
        hidden=int(failures["on_retry"].sum()),
        ways=list(ways[:SHOWN]),
        way_count=ways.count(),
        latest=latest_failures(Failure.objects.counted().filter(test__in=names), SHOWN),
        quarantine=test.quarantines.filter(released_at=None).order_by("-created_at").first(),
    )


def ways_of(test: Test) -> QuerySet[FailureMode]:
    """What still hurts comes first, and then the commonest."""
    urgency = Case(When(state=State.BROKEN, then=0), When(state=State.FLAKY, then=1), default=2)
    return test.failure_modes.select_related("fingerprint__cluster").order_by(
        urgency, "-failures", "-last_at"
    )


def present_test(repository: Repository, test_id: int) -> Test | None:
    """The test of this id, under its present name."""
    test = repository.tests.select_related("joined_to").filter(pk=test_id).first()
    return (test.joined_to or test) if test else None


def _runs(window: Window, names: list[int], steps: Steps) -> list[int]:
    """`Window.runs_of`, for each step."""
    variants = window.scope.repository.variants.known_tests()
    known = {str(pk): int(ids.holds(names).sum()) for pk, ids in variants.items()}
    days, runs = [], []
    for day, named, unnamed in window.scope.rollups().values_list("day", "test_runs", "unnamed_runs"):
        days.append(day)
        implied = sum(count * known.get(variant, 0) for variant, count in unnamed.items())
        runs.append(int(IdCounts.unpack(named).at(names).sum()) + implied)
    return steps.sums(np.array(days, "datetime64[D]"), runs)
