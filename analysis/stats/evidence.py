"""Which failures are known to be flakes, and from when we could have known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from analysis.stats.enums import Proof
from analysis.stats.episodes import Episode
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.timeline import FailedTry, PassedTry, PassSource, Timeline

# One or two short episodes may be breakages that the next commit mended.
EPISODES_TO_INFER = 3


@dataclass(frozen=True, slots=True)
class Evidence:
    failure: FailedTry
    proof: Proof
    at: float
    passed_in: JobRun | None = None


def find_evidence(
    timeline: Timeline, episodes: Sequence[Episode], earlier: Iterable[Evidence] = ()
) -> list[Evidence]:
    """The first evidence for each failure, oldest first. `earlier` is what outlived its passes."""
    proven = [*earlier, *filter(None, (_proof(timeline, failure) for failure in timeline.failures))]
    first: dict[FailedTry, Evidence] = {}
    for evidence in sorted([*proven, *_inferred(episodes, proven)], key=lambda each: each.at):
        first.setdefault(evidence.failure, evidence)
    return list(first.values())


def _proof(timeline: Timeline, failure: FailedTry) -> Evidence | None:
    job = failure.job
    if job.is_incident:
        return None
    if failure.info.passed_on_retry:
        return Evidence(failure, Proof.RETRY, job.finished, job)
    for passed in _passes_on_same_commit(timeline, failure):
        # A pass before the failure won't do: the world may have changed for good in between.
        if passed.run == job.run and passed.attempt > job.attempt:
            return Evidence(failure, Proof.ATTEMPT, max(passed.finished, job.finished), passed)
        if passed.run != job.run and passed.finished > job.finished:
            return Evidence(failure, Proof.COMMIT, passed.finished, passed)
    return None


def _passes_on_same_commit(timeline: Timeline, failure: FailedTry) -> Iterator[JobRun]:
    failed = failure.job
    for each in timeline.on_same_commit(failure):
        job = each.job
        if (
            isinstance(each, PassedTry)
            and job.variant == failed.variant
            and job.is_matched
            and (
                each.source is PassSource.NAMED
                or (each.source is PassSource.IMPLIED and job.job_name == failed.job_name)
            )
            # Two runs of one pull request head may have been merged into different bases.
            and (job.run == failed.run or (job.is_tracked and failed.is_tracked))
            and (job.tested_sha == failed.tested_sha or not (job.tested_sha and failed.tested_sha))
        ):
            yield job


def _inferred(episodes: Sequence[Episode], proven: list[Evidence]) -> Iterator[Evidence]:
    """A short episode is evidence once its fingerprint has had enough of them, or has been proven."""
    known_since: defaultdict[int, float] = defaultdict(lambda: FOREVER)
    for evidence in proven:
        if not evidence.failure.job.is_fork:
            fingerprint = evidence.failure.info.fingerprint
            known_since[fingerprint] = min(known_since[fingerprint], evidence.at)

    came_and_went = [
        (failure, episode.ended_by)
        for episode in episodes
        if episode.is_short and episode.ended_by
        for failure in episode.failures
        if not failure.info.is_generic
    ]
    # By branch, since one breakage and its backports would otherwise be three episodes.
    endings: defaultdict[tuple[int, str], set[float]] = defaultdict(set)
    for failure, ending in came_and_went:
        endings[failure.info.fingerprint, ending.branch].add(ending.finished)
    for (fingerprint, _), times in endings.items():
        if len(times) >= EPISODES_TO_INFER:
            known_since[fingerprint] = min(known_since[fingerprint], sorted(times)[EPISODES_TO_INFER - 1])

    for failure, ending in came_and_went:
        if (since := known_since[failure.info.fingerprint]) < FOREVER:
            yield Evidence(failure, Proof.EPISODES, max(since, ending.finished), ending)
