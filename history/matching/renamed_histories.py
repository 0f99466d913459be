"""Gives a failure its test's history under the old name, where a rename isn't a join yet."""

from collections.abc import Sequence

from analysis.stats.tries import FailedTry
from history.timelines.loader import JOB_FAILURES, TestHistory, TimelineLoader


def with_old_names(
    loader: TimelineLoader, failures: Sequence[tuple[FailedTry, TestHistory]]
) -> list[tuple[FailedTry, TestHistory]]:
    """Return each failure with the history by which to judge it. Most keep the one that they have."""
    tests_and_jobs = []
    for failure, history in failures:
        # The old name's triage would take the place of this decision.
        if history.test_id != JOB_FAILURES and not failure.info.never_excuse:
            tests_and_jobs.append((history.test_id, failure.job))
    old_names = loader.renames.old_names(tests_and_jobs)

    histories: dict[tuple[int, ...], TestHistory] = {}
    results = []
    for failure, history in failures:
        old_ids = old_names.get((history.test_id, failure.job))
        if not old_ids:
            results.append((failure, history))
            continue
        names = (history.test_id, *old_ids)
        if names not in histories:
            histories[names] = loader.history_as_renamed(history.test_id, old_ids)
        same_failure = histories[names].failures_by_id.get(failure.info.id)
        results.append((same_failure, histories[names]) if same_failure else (failure, history))
    return results
