"""The CI time that flakes cost. Only GitHub says how long a job took, so the time is often unknown."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Case, When

from analysis.wording import count
from history.expressions import Seconds


def job_seconds(path_to_job: str = "") -> Case:
    """Return an expression for a job's length, which is 0 if we don't know it.

    The times of a job that only uploaded reports are those of the uploads, and say nothing of its length.
    """
    length = Seconds(f"{path_to_job}finished_at") - Seconds(f"{path_to_job}started_at")
    return Case(When(**{f"{path_to_job}github_id": None}, then=0.0), default=length)


class TimeLost(NamedTuple):
    """The length of some jobs that only flakes made red."""

    seconds: float = 0  # in those whose length we know
    untimed_jobs: int = 0  # the others

    @classmethod
    def of_jobs(cls, lengths: Iterable[float]) -> "TimeLost":
        """Add up values of `job_seconds`."""
        seconds = list(lengths)
        return cls(sum(seconds), seconds.count(0))

    @property
    def minutes(self) -> int:
        """With `untimed_jobs`, the true figure is higher."""
        return round(self.seconds / 60)

    @property
    def is_unknown(self) -> bool:
        return self.untimed_jobs > 0 and self.minutes == 0

    @property
    def figure(self) -> str:
        """The minutes as text, such as "1,200", "at least 35" or "under 1". Check `is_unknown` first."""
        if self.untimed_jobs:
            return f"at least {self.minutes:,}"
        if self.seconds and not self.minutes:
            return "under 1"
        return f"{self.minutes:,}"

    @property
    def phrase(self) -> str:
        """For a list of costs, such as "at least 35 CI minutes". Empty if no job was lost."""
        if self.is_unknown:
            return f"{count(self.untimed_jobs, 'red job')} of unknown length"
        if not self.seconds:
            return ""
        unit = "CI minutes" if self.minutes > 1 else "CI minute"
        return f"{self.figure} {unit}"
