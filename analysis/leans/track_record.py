"""What a test's own timeline says about one of its failures, short of proof."""

from dataclasses import dataclass

from analysis.leans.clues import Clue
from analysis.leans.errors import Error
from analysis.stats.assessment import Assessment
from analysis.stats.episodes import FORGET_SECONDS
from analysis.stats.evidence import repeats_the_job
from analysis.stats.links import links_to_failures, links_to_jobs
from analysis.stats.tries import FailedTry, PassedTry, ended_red


@dataclass(frozen=True)
class TrackRecord:
    """Each clue is None unless what it says is so."""

    error: Error
    is_tracked: bool = False
    is_incident: bool = False
    never_excuse: bool = False
    passed_on_this_commit: Clue | None = None
    keeps_failing: Clue | None = None
    fails_on_base: Clue | None = None  # in any way


def track_record(failure: FailedTry, error: Error, assessment: Assessment) -> TrackRecord:
    return TrackRecord(
        error=error,
        is_tracked=failure.job.is_tracked,
        is_incident=failure.job.is_incident,
        never_excuse=failure.info.never_excuse,
        passed_on_this_commit=_passed_on_this_commit(failure, assessment),
        keeps_failing=_keeps_failing(failure, assessment),
        fails_on_base=_fails_on_base(failure, assessment),
    )


def came_and_went(failure: FailedTry, assessment: Assessment) -> list[FailedTry]:
    """Return the test's earlier failures, outside this change, that a pass had soon followed. In order."""
    job = failure.job
    passed_again = set()
    for evidence in assessment.evidence:
        if evidence.at <= job.attempt_finished:
            passed_again.add(evidence.failure)
    for episode in assessment.episodes:
        if episode.is_short and episode.ended_by and episode.ended_by.finished <= job.attempt_finished:
            passed_again.update(episode.failures)

    earlier = []
    for other in passed_again:
        is_unmerged_fork = other.job.is_fork and other.job.merged > job.attempt_finished
        fixed_at = other.info.fixed_at
        was_fixed = fixed_at is not None and other.job.commit_time < fixed_at <= job.commit_time
        if not (is_unmerged_fork or was_fixed or job.shares_change_with(other.job)):
            earlier.append(other)
    return sorted(earlier, key=lambda other: other.job.order)


def _passed_on_this_commit(failure: FailedTry, assessment: Assessment) -> Clue | None:
    for other in reversed(assessment.timeline.on_same_commit(failure)):
        is_earlier_pass = isinstance(other, PassedTry) and other.job.finished < failure.job.finished
        if is_earlier_pass and isinstance(other, PassedTry) and repeats_the_job(other, failure.job):
            return Clue("It passed earlier on this very commit.", links=links_to_jobs([other.job], "passed"))
    return None


def _keeps_failing(failure: FailedTry, assessment: Assessment) -> Clue | None:
    """Count this change's same failures: those in a row in this variant, and this commit's in others."""
    if not ended_red(failure):
        return None
    job = failure.job
    same = []
    for other in assessment.timeline.failures:
        is_same = other.info.fingerprint == failure.info.fingerprint and ended_red(other)
        if is_same and other.job.finished <= job.attempt_finished and job.shares_change_with(other.job):
            same.append(other)
    if len(same) < 2:
        return None

    in_a_row = []
    for tried in reversed(assessment.timeline.tries_of_change(job)):
        if not isinstance(tried, FailedTry) or tried not in same:
            break
        in_a_row.insert(0, tried)
    if len(in_a_row) > 1:
        words = f"It has failed this way {len(in_a_row)} times in a row with this change."
        return Clue(words, links=links_to_failures(in_a_row[:-1]))

    variants = {other.job.variant for other in same if other.job.attempt_id == job.attempt_id}
    if len(variants) > 1:
        return Clue(f"It failed this way in {len(variants)} jobs at once.")
    return None


def _fails_on_base(failure: FailedTry, assessment: Assessment) -> Clue | None:
    """Look for a stretch of failures on the branch that had begun before this change, and hadn't ended."""
    job = failure.job
    for episode in assessment.episodes:
        if episode.ended_by and episode.ended_by.finished <= job.attempt_finished:
            continue
        before = []
        for other in episode.failures:
            is_ancestor = other.job.branch == job.branch and other.job.commit_time <= job.commit_time
            is_recent = 0 <= job.attempt_finished - other.job.finished < FORGET_SECONDS
            is_comparable = failure.info.has_test or other.job.variant == job.variant
            if is_ancestor and is_recent and is_comparable and not job.shares_change_with(other.job):
                before.append(other)
        if before:
            return Clue("It was already failing before this change.", links=links_to_failures(before))
    return None
