"""Here a try is one test's result in one job. For failures that have no test, it is the whole job's.

Retries inside the job belong to that one try: see `FailureInfo.failed_tries` and `passed_on_retry`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from analysis.results import Cause
from analysis.stats.jobs import JobRun


@dataclass(slots=True, eq=False)
class FailureInfo:
    """How a try failed."""

    id: int
    fingerprint: int
    cause: Cause = Cause.TEST
    is_generic: bool = False  # the fingerprint identifies nothing, as "exit code 1" doesn't
    passed_on_retry: bool = False
    failed_tries: int = 1
    never_excuse: bool = False
    fixed_at: float | None = None  # the commit time of the commit that a person named as the fix
    has_test: bool = True  # False if the job failed with no test to blame


class PassSource(IntEnum):
    """How we know of a pass. The values are stored."""

    NAMED = 1
    IMPLIED = 2  # the log names only failures, and its runner reached the summary
    ASSUMED = 3  # the job was green, and we haven't read it


@dataclass(slots=True, eq=False)
class PassedTry:
    job: JobRun
    source: PassSource = PassSource.NAMED


@dataclass(slots=True, eq=False)
class FailedTry:
    job: JobRun
    info: FailureInfo


Try = PassedTry | FailedTry


def is_seen(tried: Try) -> bool:
    """True unless it is a pass that we only assume."""
    return isinstance(tried, FailedTry) or tried.source is not PassSource.ASSUMED


def red_in_change(failures: Iterable[FailedTry], job: JobRun) -> set[FailedTry]:
    """Return the failures that happened with the job's change, and that no retry made up for."""
    return {failure for failure in failures if ended_red(failure) and job.shares_change_with(failure.job)}


def ended_red(tried: Try) -> bool:
    """True for a failure that no retry mended."""
    return isinstance(tried, FailedTry) and not tried.info.passed_on_retry


def in_order(tried: Try) -> tuple[object, ...]:
    """A key that sorts tries by when they finished."""
    if isinstance(tried, FailedTry):
        return tried.job.order, tried.info.id
    return tried.job.order, 0
