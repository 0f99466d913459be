"""Stores what `analysis.stats` concludes about tests: evidence, verdicts, ways of failing, states."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from django.db import connection, transaction
from django.db.models import Min
from django.utils import timezone

from analysis.stats.enums import State, Verdict
from analysis.stats.evidence import Evidence as Found
from analysis.stats.timeline import FailedTry
from analysis.stats.verdicts import Judgement, Link, judge
from history import bulk
from history.expressions import Among, Seconds
from history.models import Evidence, Failure, FailureMode, PendingUpdate, Quarantine, Repository, Run, Test
from history.timelines.loader import JOB_FAILURES, TESTS_AT_ONCE, FailureRow, TestHistory, TimelineLoader


class Judge:
    """Judges failures, with the one fact that a test's own timeline lacks: who else an error has hit."""

    def __init__(self, loader: TimelineLoader, histories: Sequence[TestHistory]) -> None:
        self._loader, self._histories = loader, histories

    def __call__(self, failure: FailedTry, test_history: TestHistory) -> Judgement:
        return judge(
            failure, test_history.assessment, partial(self._other_tests_hit, failure, test_history.test_id)
        )

    def _other_tests_hit(self, failure: FailedTry, test_id: int) -> int:
        fingerprint, at = failure.info.fingerprint, failure.job.finished
        is_among_them = self._first_hits[fingerprint].get(test_id, at) < at
        return bisect_left(self._times.get(fingerprint, []), at) - is_among_them

    @cached_property
    def _first_hits(self) -> defaultdict[int, dict[int, float]]:
        """By fingerprint, when it first hit each test."""
        fingerprints = {
            row.fingerprint_id for test_history in self._histories for row in test_history.rows.values()
        }
        hits = Failure.objects.counted().filter(Among("fingerprint", fingerprints)).exclude(test=None)
        firsts: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for fingerprint, name, at in hits.values_list("fingerprint", "test").annotate(
            first=Seconds(Min("at"))
        ):
            test_id = self._loader.canonical(name)
            firsts[fingerprint][test_id] = min(at, firsts[fingerprint].get(test_id, at))
        return firsts

    @cached_property
    def _times(self) -> dict[int, list[float]]:
        return {fingerprint: sorted(tests.values()) for fingerprint, tests in self._first_hits.items()}


def with_judges(loader: TimelineLoader, test_ids: Iterable[int]) -> Iterator[tuple[list[TestHistory], Judge]]:
    for histories in bulk.batches(loader.histories(test_ids), TESTS_AT_ONCE):
        yield histories, Judge(loader, histories)


def stored_judgement(verdict: str, explanation: dict[str, Any]) -> Judgement:
    return Judgement(
        Verdict(verdict), explanation["reason"], tuple(Link(*link) for link in explanation["links"])
    )


def assess(
    loader: TimelineLoader, test_ids: Iterable[int], judge_since: dict[int, float], since: float
) -> None:
    """Verdicts are kept for attempts that finished before `since`, or before a test's own `judge_since`."""
    for histories, judgement in with_judges(loader, test_ids):
        writes = _Writes()
        for test_history in histories:
            writes.add_failures(
                test_history, judgement, min(since, judge_since.get(test_history.test_id, since))
            )
            if test_history.test_id != JOB_FAILURES:
                writes.add_test(test_history, loader)
        writes.save(loader.repository)


class _Writes:
    """Only what differs is written: most of a test's history stays as it was."""

    def __init__(self) -> None:
        self.changed_jobs: set[int] = set()
        self.recounted: list[tuple[bool, bool, int]] = []
        self.judgements: dict[int, Judgement] = {}
        self.outdated_evidence: list[int] = []
        self.evidence: list[tuple[Any, ...]] = []
        self.tests: list[tuple[Any, ...]] = []
        self.ways: list[FailureMode] = []

    def add_failures(self, test_history: TestHistory, judgement: Judge, since: float) -> None:
        assessment = test_history.assessment
        for failure in assessment.timeline.failures:
            row = test_history.rows[failure.info.id]
            counts_as = assessment.is_flake(failure), assessment.timeline.is_first_try(failure)
            if counts_as != (row.is_flake, row.is_first_try):
                self.changed_jobs.add(row.job_id)
                self.recounted.append((*counts_as, row.pk))
                test_history.rows[row.pk] = row._replace(is_flake=counts_as[0], is_first_try=counts_as[1])
            if not row.verdict or failure.job.attempt_finished >= since:
                said = self.judgements[row.pk] = judgement(failure, test_history)
                if said.verdict != row.verdict:
                    self.changed_jobs.add(row.job_id)
            self._add_evidence(assessment.evidence_of.get(failure), row)

    def _add_evidence(self, found: Found | None, row: FailureRow) -> None:
        passed_in = found.passed_in.id if found and found.passed_in else None
        if (row.proof, row.proven_at, row.passed_in_id) == (
            (found.proof, found.at, passed_in) if found else (None, None, None)
        ):
            return
        self.outdated_evidence.append(row.pk)
        if found:
            at = connection.ops.adapt_datetimefield_value(_time(found.at))
            self.evidence.append((row.pk, found.proof.value, at, passed_in))

    def add_test(self, test_history: TestHistory, loader: TimelineLoader) -> None:
        assessment, job_runs = test_history.assessment, loader.job_runs.by_job
        rows = sorted(
            (row for row in test_history.rows.values() if row.job_id in job_runs),
            key=lambda row: (
                job_runs[row.job_id].finished,
                job_runs[row.job_id].run,
                job_runs[row.job_id].job_name,
            ),
        )
        first = next((row for row in rows if row.is_flake), rows[0] if rows else None)
        since = _time(assessment.state_since) if assessment.state_since else None
        self.tests.append(
            (
                assessment.state.value,
                since,
                first and first.pk,
                assessment.passes_until_change,
                test_history.test_id,
            )
        )
        by_fingerprint = defaultdict(list)
        for row in rows:
            by_fingerprint[row.fingerprint_id].append(row)
        self.ways += (
            FailureMode(
                test_id=test_history.test_id,
                fingerprint_id=fingerprint,
                state=assessment.state_of(fingerprint),
                failures=len(alike),
                flakes=sum(row.is_flake for row in alike),
                first_at=_time(job_runs[alike[0].job_id].finished),
                last_at=_time(job_runs[alike[-1].job_id].finished),
            )
            for fingerprint, alike in by_fingerprint.items()
        )

    @transaction.atomic
    def save(self, repository: Repository) -> None:
        # After a crash these failures would look unchanged, so their days are marked with them.
        runs = Run.objects.filter(Among("attempts__jobs", self.changed_jobs))
        days = {at.date() for at in runs.values_list("created_at", flat=True).distinct()}
        days -= set(repository.pending_updates.values_list("day", flat=True).distinct())
        PendingUpdate.objects.bulk_create(PendingUpdate(repository=repository, day=day) for day in days)
        bulk.update(Failure, self.recounted, ["is_flake", "is_first_try"])
        bulk.update(Failure, self._changed_verdicts(), ["verdict", "explanation"])
        Evidence.objects.filter(Among("failure", self.outdated_evidence)).delete()
        bulk.insert(Evidence, self.evidence, ["failure_id", "proof", "at", "passed_in_id"])
        bulk.update(Test, self.tests, ["state", "state_since", "first_failure_id", "recheck_in"])
        test_ids = [test[-1] for test in self.tests]
        FailureMode.objects.filter(test__in=test_ids).delete()
        FailureMode.objects.bulk_create(self.ways, batch_size=100)
        Quarantine.objects.filter(test__in=test_ids, test__state=State.RESOLVED, released_at=None).update(
            released_at=timezone.now()
        )

    def _changed_verdicts(self) -> list[tuple[Any, ...]]:
        judged = Failure.objects.filter(Among("pk", self.judgements)).exclude(verdict="")
        rows = judged.values_list("pk", "verdict", "explanation")
        stored = {pk: stored_judgement(verdict, explanation) for pk, verdict, explanation in rows}
        return [
            (said.verdict.value, {"reason": said.reason, "links": said.links}, pk)
            for pk, said in self.judgements.items()
            if said != stored.get(pk)
        ]


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
