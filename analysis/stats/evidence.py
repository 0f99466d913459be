"""Finds which failures are known to be flakes, and from when we could have known it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from analysis.stats.enums import Proof
from analysis.stats.episodes import Episode
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.modes import FailureModes
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, PassedTry, PassSource

# One or two short episodes may be breakages that the next commit mended.
EPISODES_TO_INFER = 3


@dataclass(frozen=True, slots=True)
class Evidence:
    """Shows that one failure was a flake."""

    failure: FailedTry
    proof: Proof
    at: float  # when it became known
    passed_in: JobRun | None = None


def find_evidence(
    timeline: Timeline, episodes: Sequence[Episode], old_evidence: Iterable[Evidence] = ()
) -> list[Evidence]:
    """Return the first evidence for each failure that has any, oldest first.

    `old_evidence` is stored evidence for failures so old that retention has deleted their passes.
    """
    proven = [*old_evidence, *find_direct_evidence(timeline)]
    inferred = _evidence_from_episodes(episodes, proven, timeline.modes)

    first_by_failure: dict[FailedTry, Evidence] = {}
    for evidence in sorted(proven + inferred, key=attrgetter("at")):
        first_by_failure.setdefault(evidence.failure, evidence)
    return list(first_by_failure.values())


def find_direct_evidence(timeline: Timeline) -> list[Evidence]:
    """Return the evidence that needs no comparison of one failure with another."""
    found = []
    for failure in timeline.failures:
        evidence = _direct_evidence(timeline, failure)
        if evidence:
            found.append(evidence)
    return found


def _direct_evidence(timeline: Timeline, failure: FailedTry) -> Evidence | None:
    """Return evidence if the test went on to pass on the very code on which it failed."""
    failed_in = failure.job
    if failed_in.is_incident:
        return None
    if failure.info.passed_on_retry:
        return Evidence(failure, Proof.RETRY, failed_in.finished, failed_in)
    for other in timeline.on_same_commit(failure):
        if not isinstance(other, PassedTry) or not repeats_the_job(other, failed_in):
            continue
        # A pass before the failure won't do: the world may have changed for good in between.
        passed_in = other.job
        if passed_in.run == failed_in.run and passed_in.attempt > failed_in.attempt:
            return Evidence(failure, Proof.ATTEMPT, max(passed_in.finished, failed_in.finished), passed_in)
        if passed_in.run != failed_in.run and passed_in.finished > failed_in.finished:
            return Evidence(failure, Proof.COMMIT, passed_in.finished, passed_in)
    return None


def repeats_the_job(passed: PassedTry, failed_in: JobRun) -> bool:
    """True if a pass on the same commit surely ran the same test, on the same code, in the same variant."""
    passed_in = passed.job
    if passed_in.variant != failed_in.variant or not passed_in.is_matched:
        return False
    if passed.source is PassSource.ASSUMED:
        return False
    if passed.source is PassSource.IMPLIED and passed_in.job_name != failed_in.job_name:
        return False  # another shard, which may not have run this test
    if passed_in.run != failed_in.run and not (passed_in.is_tracked and failed_in.is_tracked):
        return False  # two runs of one pull request head may have been merged into different bases
    if passed_in.tested_sha and failed_in.tested_sha:
        return passed_in.tested_sha == failed_in.tested_sha
    return True


def _evidence_from_episodes(
    episodes: Sequence[Episode], proven: list[Evidence], modes: FailureModes
) -> list[Evidence]:
    """Return evidence for the failures in short episodes, where their failure mode is known to flake."""
    recoveries: list[tuple[FailedTry, JobRun]] = []  # a failure, and the pass that ended its episode
    for episode in episodes:
        if episode.is_short and episode.ended_by:
            for failure in episode.failures:
                if not failure.info.is_generic:
                    recoveries.append((failure, episode.ended_by))

    known_since = _known_to_flake_since(proven, recoveries, modes)
    inferred = []
    for failure, passed_in in recoveries:
        since = known_since[_mode_at_the_time(failure, modes)]
        if since < FOREVER:
            inferred.append(Evidence(failure, Proof.EPISODES, max(since, passed_in.finished), passed_in))
    return inferred


def _known_to_flake_since(
    proven: list[Evidence], recoveries: list[tuple[FailedTry, JobRun]], modes: FailureModes
) -> defaultdict[int, float]:
    """Return, by failure mode, when it was first proven to flake or had had enough short episodes."""
    known_since: defaultdict[int, float] = defaultdict(lambda: FOREVER)
    for evidence in proven:
        if not evidence.failure.job.is_fork:
            mode = _mode_at_the_time(evidence.failure, modes)
            known_since[mode] = min(known_since[mode], evidence.at)

    # Counted by branch, since one breakage and its backports would otherwise be three episodes.
    end_times: defaultdict[tuple[int, str], set[float]] = defaultdict(set)
    for failure, passed_in in recoveries:
        end_times[_mode_at_the_time(failure, modes), passed_in.branch].add(passed_in.finished)
    for (mode, _branch), times in end_times.items():
        if len(times) >= EPISODES_TO_INFER:
            enough_at = sorted(times)[EPISODES_TO_INFER - 1]
            known_since[mode] = min(known_since[mode], enough_at)
    return known_since


def _mode_at_the_time(failure: FailedTry, modes: FailureModes) -> int:
    """Evidence has a date, so it must not rest on a match that was learned later."""
    return modes.mode_of(failure, failure.job.attempt_finished)
