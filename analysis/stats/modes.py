"""Which of one test's failures are the same failure. Every rule asks here, and compares no fingerprints."""

from collections.abc import Mapping
from typing import NamedTuple

from analysis.stats.jobs import FOREVER
from analysis.stats.tries import FailedTry


class Membership(NamedTuple):
    """A failure's mode. It changes once, if we learn later that the message varies."""

    first_mode: int
    final_mode: int
    changed_at: float = FOREVER


class FailureModes:
    """Holds what `analysis.matching` found. A mode's number means nothing outside its test."""

    def __init__(self, by_failure_id: Mapping[int, Membership] | None = None) -> None:
        """With no memberships, each fingerprint is one mode."""
        self._by_failure_id = by_failure_id

    def mode_of(self, failure: FailedTry, until: float = FOREVER) -> int:
        """Return the number of the failure's mode, by what was known at `until`."""
        if self._by_failure_id is None:
            return failure.info.fingerprint
        membership = self._by_failure_id[failure.info.id]
        if until >= membership.changed_at:
            return membership.final_mode
        return membership.first_mode

    def match(self, one: FailedTry, other: FailedTry, until: float = FOREVER) -> bool:
        """True if the two failed in the same way, by what was known at `until`."""
        return self.mode_of(one, until) == self.mode_of(other, until)
