"""What a failure or a run is shown as, once its lean is taken into account.

These decide words, colours and order. What may pass a gate is decided by verdicts.
"""

from enum import StrEnum

from analysis.stats.enums import Lean, Verdict, is_probable_flake


class DisplayVerdict(StrEnum):
    """A verdict, refined by its lean. The most urgent comes first."""

    YOURS = "yours"  # new or unknown, and it leans yours
    NEW = "new"
    UNKNOWN = "unknown"
    TOUCHED_FLAKE = "touched_flake"  # a known flake whose code the change touches
    NEW_FLAKE = "new_flake"
    PROBABLE_FLAKE = "probable_flake"  # new, and it leans not yours
    BROKEN_ON_BASE = "broken_on_base"
    KNOWN_FLAKE = "known_flake"
    INFRASTRUCTURE = "infrastructure"

    @property
    def is_all_clear(self) -> bool:
        """True if its verdict excuses the failure, and its lean doesn't doubt that."""
        return self in (
            DisplayVerdict.BROKEN_ON_BASE,
            DisplayVerdict.KNOWN_FLAKE,
            DisplayVerdict.INFRASTRUCTURE,
        )


class DisplayStatus(StrEnum):
    """A `RunStatus`, refined by the leans of the failures. The most urgent comes first."""

    YOURS = "yours"
    NEW = "new"
    UNSURE = "unsure"
    RUNNING = "running"
    NEW_FLAKE = "new_flake"
    PROBABLE_FLAKE = "probable_flake"
    EXCUSED = "excused"
    PASSED = "passed"


def display_verdict(verdict: str, lean: str) -> DisplayVerdict:
    """Either may be empty, as in the row of a failure that hasn't been judged yet."""
    verdict = verdict or Verdict.UNKNOWN
    if verdict in (Verdict.NEW, Verdict.UNKNOWN) and lean == Lean.YOURS:
        return DisplayVerdict.YOURS
    if is_probable_flake(verdict, lean):
        return DisplayVerdict.PROBABLE_FLAKE
    if verdict == Verdict.KNOWN_FLAKE and lean in (Lean.YOURS, Lean.UNCLEAR):
        return DisplayVerdict.TOUCHED_FLAKE
    return DisplayVerdict(verdict)
