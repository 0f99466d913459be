"""Stores what `analysis.stats` concludes about tests: evidence, verdicts, ways of failing, states."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from analysis.stats.timeline import Fail
from analysis.stats.verdicts import Judgement, Link, judge
from analysis.stats.words import State, Verdict
from history import bulk
from history.ledger import JOB_FAILURES, Ledger, Subject
from history.models import Evidence, Failure, Quarantine, Repository, Run, StaleMark, Test, Way


class Judge:
    """Judges failures, with the one fact that a test's own timeline lacks: who else an error has hit."""

    def __init__(self, ledger: Ledger, subjects: Iterable[Subject]) -> None:
        fingerprints = {row.fingerprint_id for subject in subjects for row in subject.rows.values()}
        firsts: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for batch in bulk.batches(fingerprints):
            hits = Failure.objects.counted().filter(fingerprint__in=batch).exclude(test=None)
            for fingerprint, test_id, at in hits.values_list("fingerprint", "test").annotate(at=Min("at")):
                test_id = ledger.canonical(test_id)
                firsts[fingerprint][test_id] = min(
                    at.timestamp(), firsts[fingerprint].get(test_id, at.timestamp())
                )
        self._first_hits = firsts
        self._times = {fingerprint: sorted(tests.values()) for fingerprint, tests in firsts.items()}

    def __call__(self, fail: Fail, subject: Subject) -> Judgement:
        fingerprint, at = fail.fault.fingerprint, fail.site.finished
        hit_before = bisect_left(self._times.get(fingerprint, []), at)
        is_among_them = self._first_hits[fingerprint].get(subject.test_id, at) < at
        return judge(fail, subject.assessment, other_tests_hit=hit_before - is_among_them)


def stored_judgement(verdict: str, grounds: dict[str, Any]) -> Judgement:
    return Judgement(Verdict(verdict), grounds["reason"], tuple(Link(*link) for link in grounds["links"]))


def assess(ledger: Ledger, test_ids: Iterable[int], judge_since: dict[int, float], since: float) -> None:
    """Verdicts are kept for attempts that finished before `since`, or before a test's own `judge_since`."""
    for subjects in bulk.batches(ledger.subjects(test_ids), 100):
        judgement, writes = Judge(ledger, subjects), _Writes()
        for subject in subjects:
            writes.add_failures(subject, judgement, min(since, judge_since.get(subject.test_id, since)))
            if subject.test_id != JOB_FAILURES:
                writes.add_test(subject, ledger)
        writes.save(ledger.repository)


class _Writes:
    """Only what differs is written: most of a test's history stays as it was."""

    def __init__(self) -> None:
        self.changed_jobs: set[int] = set()
        self.failures: list[tuple[Any, ...]] = []
        self.outdated_evidence: list[int] = []
        self.evidence: list[Evidence] = []
        self.tests: list[tuple[Any, ...]] = []
        self.ways: list[Way] = []

    def add_failures(self, subject: Subject, judgement: Judge, since: float) -> None:
        assessment = subject.assessment
        first_tries = set(assessment.timeline.first_tries)
        for fail in assessment.timeline.fails:
            row = subject.rows[fail.fault.id]
            verdict, grounds = row.verdict, row.grounds
            if not verdict or fail.site.attempt_finished >= since:
                said = judgement(fail, subject)
                verdict = said.verdict.value
                grounds = {"reason": said.reason, "links": [list(link) for link in said.links]}
            counts_as = (assessment.is_flake(fail), fail in first_tries, verdict)
            if counts_as != (row.is_flake, row.is_first_try, row.verdict):
                self.changed_jobs.add(row.job_id)
            if (*counts_as, grounds) != (row.is_flake, row.is_first_try, row.verdict, row.grounds):
                self.failures.append((*counts_as, grounds, row.pk))
                subject.rows[row.pk] = row._replace(is_flake=counts_as[0], is_first_try=counts_as[1])
            self._add_evidence(subject, fail, row)

    def _add_evidence(self, subject: Subject, fail: Fail, row: Any) -> None:
        found = subject.assessment.evidence_of.get(fail)
        stored = (row.evidence__proof, row.evidence__at, row.evidence__passed_in_id)
        passed_in = found.passed_in.job if found and found.passed_in else None
        if stored == ((found.proof, _time(found.at), passed_in) if found else (None, None, None)):
            return
        if row.evidence__proof:
            self.outdated_evidence.append(row.pk)
        if found:
            self.evidence.append(
                Evidence(failure_id=row.pk, proof=found.proof, at=_time(found.at), passed_in_id=passed_in)
            )

    def add_test(self, subject: Subject, ledger: Ledger) -> None:
        assessment, sites = subject.assessment, ledger.sites.by_job
        rows = sorted(
            (row for row in subject.rows.values() if row.job_id in sites),
            key=lambda row: (sites[row.job_id].finished, sites[row.job_id].run, sites[row.job_id].job_name),
        )
        first = next((row for row in rows if row.is_flake), rows[0] if rows else None)
        since = _time(assessment.state_since) if assessment.state_since else None
        self.tests.append(
            (
                assessment.state.value,
                since,
                first and first.pk,
                assessment.passes_until_change,
                subject.test_id,
            )
        )
        by_fingerprint = defaultdict(list)
        for row in rows:
            by_fingerprint[row.fingerprint_id].append(row)
        self.ways += (
            Way(
                test_id=subject.test_id,
                fingerprint_id=fingerprint,
                state=assessment.state_of(fingerprint),
                failures=len(alike),
                flakes=sum(row.is_flake for row in alike),
                first_at=_time(sites[alike[0].job_id].finished),
                last_at=_time(sites[alike[-1].job_id].finished),
            )
            for fingerprint, alike in by_fingerprint.items()
        )

    @transaction.atomic
    def save(self, repository: Repository) -> None:
        # After a crash these failures would look unchanged, so their days are marked with them.
        days = {
            at.date()
            for batch in bulk.batches(self.changed_jobs)
            for at in Run.objects.filter(attempts__jobs__in=batch)
            .values_list("created_at", flat=True)
            .distinct()
        }
        days -= set(repository.stale_marks.values_list("day", flat=True).distinct())
        StaleMark.objects.bulk_create(StaleMark(repository=repository, day=day) for day in days)
        bulk.update(Failure, self.failures, ["is_flake", "is_first_try", "verdict", "grounds"])
        for batch in bulk.batches(self.outdated_evidence):
            Evidence.objects.filter(failure__in=batch).delete()
        Evidence.objects.bulk_create(self.evidence, batch_size=200, ignore_conflicts=True)
        bulk.update(Test, self.tests, ["state", "state_since", "first_failure_id", "recheck_in"])
        test_ids = [test[-1] for test in self.tests]
        Way.objects.filter(test__in=test_ids).delete()
        Way.objects.bulk_create(self.ways, batch_size=100)
        Quarantine.objects.filter(test__in=test_ids, test__state=State.RESOLVED, released_at=None).update(
            released_at=timezone.now()
        )


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
