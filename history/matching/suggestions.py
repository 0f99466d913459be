"""Suggests which flaky test a test may have been, where no diff made that certain. A person decides."""

from django.db.models import Exists, OuterRef, Q

from analysis.grouping import error_key
from analysis.stats.enums import State
from history.matching.renames import named_beside, ran_together, was_unjoined
from history.models import FailureMode, Test

MOST_SUGGESTED = 3
_MOST_CONSIDERED = 50  # failure modes, the latest


def suggest_old_names(test: Test) -> list[Test]:
    """Return the flaky tests that were last seen before this one failed, and resemble it."""
    own_modes = list(test.failure_modes.select_related("fingerprint").order_by("first_at")[:_MOST_CONSIDERED])
    own_errors = {error_key(mode.fingerprint.parts) for mode in own_modes} - {""}
    clusters = {mode.fingerprint.cluster_id for mode in own_modes}

    is_related = Q(test__title=test.title) | Q(test__state=State.REMOVED)
    if test.file:
        is_related |= Q(test__file=test.file)
    if test.classname:
        is_related |= Q(test__classname=test.classname)
    flaky_modes = FailureMode.objects.filter(is_related, test__repository=test.repository_id, flakes__gt=0)
    if own_modes:
        later_failures = FailureMode.objects.filter(test=OuterRef("test"), last_at__gte=own_modes[0].first_at)
        flaky_modes = flaky_modes.exclude(Exists(later_failures))
    flaky_modes = flaky_modes.exclude(test=test).select_related("test", "fingerprint").order_by("-last_at")

    neighbours = named_beside(test)
    candidates: list[Test] = []
    for mode in flaky_modes[:_MOST_CONSIDERED]:
        fails_alike = (
            error_key(mode.fingerprint.parts) in own_errors or mode.fingerprint.cluster_id in clusters
        )
        has_only_moved = mode.test.state == State.REMOVED and mode.test.title == test.title
        is_neighbour = neighbours.holds([mode.test_id]).any()
        if (fails_alike or has_only_moved) and not is_neighbour and mode.test not in candidates:
            candidates.append(mode.test)

    suggested = []
    for old in candidates[:MOST_SUGGESTED]:
        if not ran_together(old, test) and not was_unjoined(old, test):
            suggested.append(old)
    return suggested
