"""The words that judgements are given in. docs/verdicts.md defines them; their values are stored."""

from enum import StrEnum


class Verdict(StrEnum):
    UNKNOWN = "unknown"
    INFRASTRUCTURE = "infrastructure"
    KNOWN_FLAKE = "known_flake"
    BROKEN_ON_BASE = "broken_on_base"
    NEW_FLAKE = "new_flake"
    NEW = "new"

    @property
    def excuses(self) -> bool:
        return self in (Verdict.INFRASTRUCTURE, Verdict.KNOWN_FLAKE, Verdict.BROKEN_ON_BASE)


class State(StrEnum):
    FLAKY = "flaky"
    BROKEN = "broken"
    RESOLVED = "resolved"
    HEALTHY = "healthy"


class Proof(StrEnum):
    """The kinds of flake evidence."""

    RETRY = "retry"  # passed on a retry inside the job
    ATTEMPT = "attempt"  # passed in another attempt of the run
    COMMIT = "commit"  # passed in another default-branch run of the commit
    EPISODES = "episodes"  # inferred: it keeps coming and going on the default branch
