"""Links from a verdict to the attempts that it rests on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysis.stats.enums import Proof
from analysis.stats.evidence import Evidence
from analysis.stats.jobs import JobRun
from analysis.stats.tries import FailedTry

LINKS_SHOWN = 3

_PROOF_WORDS = {
    Proof.RETRY: "passed on a retry",
    Proof.ATTEMPT: "passed when re-run",
    Proof.COMMIT: "passed in another run of the commit",
    Proof.EPISODES: "came and went",
}


class Link(NamedTuple):
    label: str  # such as "pull request 12: passed when re-run"
    run: str
    attempt: int


def links_to_evidence(oldest_first: Sequence[Evidence]) -> tuple[Link, ...]:
    """Return links to the newest few pieces of evidence."""
    return _first_links(
        (evidence.failure.job, _PROOF_WORDS[evidence.proof]) for evidence in reversed(oldest_first)
    )


def links_to_failures(oldest_first: Sequence[FailedTry]) -> tuple[Link, ...]:
    """Return links to the newest few failures."""
    return links_to_jobs([failure.job for failure in oldest_first])


def links_to_jobs(oldest_first: Sequence[JobRun], what_happened: str = "failed") -> tuple[Link, ...]:
    """Return links to the newest few jobs."""
    return _first_links((job, what_happened) for job in reversed(oldest_first))


def _first_links(events: Iterable[tuple[JobRun, str]]) -> tuple[Link, ...]:
    """Return the first few links that a reader can tell apart, given jobs and what happened in each."""
    links: dict[str, Link] = {}
    for job, what_happened in events:
        label = f"{_where(job)}: {what_happened}"
        # Without a commit or a pull request to name, only the run tells two apart.
        key = label if job.sha else job.run
        links.setdefault(key, Link(label, job.run, job.attempt))
        if len(links) == LINKS_SHOWN:
            break
    return tuple(links.values())


def _where(job: JobRun) -> str:
    if job.is_tracked and job.sha:
        return f"commit {job.sha[:7]}"
    if job.is_tracked:
        return "the default branch"
    if job.pull:
        return f"pull request {job.pull}"
    return "another branch"
