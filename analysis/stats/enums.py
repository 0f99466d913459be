"""Verdicts, leans, states and kinds of evidence. Their values are stored. See docs/reference/verdicts.md."""

from enum import StrEnum


class Verdict(StrEnum):
    """The answer to "is this failure mine?"."""

    UNKNOWN = "unknown"
    INFRASTRUCTURE = "infrastructure"
    KNOWN_FLAKE = "known_flake"
    BROKEN_ON_BASE = "broken_on_base"
    NEW_FLAKE = "new_flake"
    NEW = "new"

    @property
    def excuses(self) -> bool:
        """True if the verdict says that the change did not cause the failure."""
        return self in (Verdict.INFRASTRUCTURE, Verdict.KNOWN_FLAKE, Verdict.BROKEN_ON_BASE)


MOST_URGENT_FIRST = (
    Verdict.NEW,
    Verdict.UNKNOWN,
    Verdict.NEW_FLAKE,
    Verdict.BROKEN_ON_BASE,
    Verdict.KNOWN_FLAKE,
    Verdict.INFRASTRUCTURE,
)


class Lean(StrEnum):
    """Where to look first. Unlike a verdict it may be wrong, so it never lets a build through."""

    YOURS = "yours"
    UNCLEAR = "unclear"
    NOT_YOURS = "not_yours"


def is_probable_flake(verdict: str, lean: str) -> bool:
    return verdict == Verdict.NEW and lean == Lean.NOT_YOURS


class State(StrEnum):
    """The condition that a test is in now."""

    FLAKY = "flaky"
    BROKEN = "broken"
    RESOLVED = "resolved"
    SKIPPED = "skipped"
    REMOVED = "removed"
    HEALTHY = "healthy"


class Proof(StrEnum):
    """The kinds of evidence that a failure was a flake."""

    RETRY = "retry"  # passed on a retry inside the job
    ATTEMPT = "attempt"  # passed in another attempt of the run
    COMMIT = "commit"  # passed in another default-branch run of the commit
    EPISODES = "episodes"  # inferred: it keeps coming and going on the default branch
