"""Finds the quarantine that covers a failure: it names that fingerprint, or a matching failure's."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.stats.tries import FailedTry
from history.matching.renamed_histories import with_old_names
from history.models import Failure, Quarantine, Repository
from history.timelines.loader import TestHistory, TimelineLoader


class QuarantinesInForce:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        in_force = Quarantine.objects.in_force().filter(test__repository=repository)
        rows = Quarantine.fingerprints.through.objects.filter(quarantine__in=in_force)
        # By test, and then by fingerprint.
        self._by_test: defaultdict[int, dict[int, Quarantine]] = defaultdict(dict)
        for row in rows.select_related("quarantine__test"):
            self._by_test[row.quarantine.test.current_id][row.fingerprint_id] = row.quarantine

    def has_test(self, test_id: int) -> bool:
        return test_id in self._by_test

    def covering(self, failures: Sequence[Failure]) -> dict[int, Quarantine]:
        """Return quarantines by failure id. The failures must have their tests and fingerprints loaded."""
        covered = {}
        to_match = {}
        for failure in failures:
            # A generic fingerprint identifies nothing, so it can't tell the known flake from a new bug.
            if not self._by_test or failure.test is None or failure.fingerprint.is_generic:
                continue
            quarantine = self._by_test.get(failure.test.current_id, {}).get(failure.fingerprint_id)
            if quarantine:
                covered[failure.pk] = quarantine
            else:
                to_match[failure] = failure.test.current_id
        if to_match:
            for failed_try, history in self._load_histories(to_match):
                quarantine = self._of_a_matching_failure(failed_try, history)
                if quarantine:
                    covered[failed_try.info.id] = quarantine
        return covered

    def _load_histories(self, test_ids: dict[Failure, int]) -> list[tuple[FailedTry, TestHistory]]:
        """Return the failures whose test is in quarantine under any name, each with its history."""
        loader = TimelineLoader(self._repository)
        loader.job_runs.load({failure.job_id for failure in test_ids})
        jobs = loader.job_runs.by_job
        tests_and_jobs = []
        for failure, test_id in test_ids.items():
            if failure.job_id in jobs:
                tests_and_jobs.append((test_id, jobs[failure.job_id]))

        quarantined = set(test_ids.values()).intersection(self._by_test)
        for (test_id, _job), old_ids in loader.renames.old_names(tests_and_jobs).items():
            if any(self.has_test(loader.canonical(old_id)) for old_id in old_ids):
                quarantined.add(test_id)

        failure_ids = {failure.pk for failure in test_ids}
        found = []
        for history in loader.histories(quarantined):
            for failure_id in failure_ids.intersection(history.failures_by_id):
                found.append((history.failures_by_id[failure_id], history))
        return with_old_names(loader, found)

    def _of_a_matching_failure(self, failure: FailedTry, history: TestHistory) -> Quarantine | None:
        by_fingerprint = self._by_test.get(history.test_id, {})
        for other in history.failures_by_id.values():
            is_match = history.assessment.modes.match(other, failure, failure.job.attempt_finished)
            if is_match and other.info.fingerprint in by_fingerprint:
                return by_fingerprint[other.info.fingerprint]
        return None
