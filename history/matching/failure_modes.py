"""Turns a test's history into its `FailureMode` rows."""

from collections import defaultdict
from datetime import UTC, datetime
from operator import attrgetter

from analysis.matching import MatchKind
from analysis.stats.tries import FailedTry
from history.models import FailureMode
from history.timelines.loader import TestHistory

# Of each kind, the latest. A message can vary in thousands of ways.
MOST_MATCHES_KEPT = 5


def failure_modes_of(history: TestHistory) -> list[FailureMode]:
    """Return unsaved rows. The `is_flake` of the history's rows must be up to date."""
    failures_by_mode = defaultdict(list)
    for failure in sorted(history.failures_by_id.values(), key=attrgetter("job.order")):
        failures_by_mode[history.assessment.modes.mode_of(failure)].append(failure)

    rows = []
    for mode, failures in failures_by_mode.items():
        fingerprint_id = _latest_on_default_branch(failures).info.fingerprint
        fingerprint_ids = {failure.info.fingerprint for failure in failures}
        row = FailureMode(
            test_id=history.test_id,
            fingerprint_id=fingerprint_id,
            other_fingerprint_ids=sorted(fingerprint_ids - {fingerprint_id}),
            template=history.matches.templates.get(mode, ""),
            matches=_latest_matches(failures, history.matches.kinds),
            state=history.assessment.state_of(mode),
            is_never_excused=any(failure.info.never_excuse for failure in failures),
            failures=len(failures),
            flakes=sum(history.rows[failure.info.id].is_flake for failure in failures),
            first_at=datetime.fromtimestamp(failures[0].job.finished, UTC),
            last_at=datetime.fromtimestamp(failures[-1].job.finished, UTC),
        )
        rows.append(row)
    return rows


def _latest_on_default_branch(failures: list[FailedTry]) -> FailedTry:
    """Return the failure that best shows where the mode is today."""
    for failure in reversed(failures):
        if failure.job.is_tracked and failure.job.is_on_default:
            return failure
    return failures[0]


def _latest_matches(failures: list[FailedTry], kinds: dict[int, MatchKind]) -> list[tuple[int, str, int]]:
    """Return the value of `FailureMode.matches`."""
    by_kind = defaultdict(list)
    earlier = failures[0]
    for failure in failures:
        kind = kinds.get(failure.info.id)
        if kind:
            by_kind[kind].append((failure.info.id, kind.value, earlier.info.id))
        if failure.job.is_tracked:
            earlier = failure
    matches = []
    for kind in MatchKind:
        matches += by_kind[kind][::-1][:MOST_MATCHES_KEPT]
    return matches
