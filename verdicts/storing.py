"""Stores what the rules conclude about tests: evidence, verdicts, leans, failure modes and states.

Each verdict, lean or state that changes gets an `Event`, in the same transaction. So is news recorded.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.utils import timezone

from analysis.leans import Clue, Leaning
from analysis.leans.rules import lean_of_verdict
from analysis.stats.enums import Lean, State, Verdict
from analysis.stats.tries import FailedTry
from analysis.stats.verdicts import Judgement, Link
from history import bulk
from history.expressions import Among
from history.matching.failure_modes import failure_modes_of
from history.models import (
    Event,
    Evidence,
    Failure,
    FailureMode,
    Job,
    NewsItem,
    PendingUpdate,
    Quarantine,
    Test,
)
from history.timelines.loader import JOB_FAILURES, FailureRow, TestHistory
from verdicts import events
from verdicts.judging import Conclusion, TestBatch
from verdicts.news.quarantines import find_new_failures_in_quarantine
from verdicts.news.recording import live_since, record_news
from verdicts.news.tests import find_news_of_tests

_UNEVENTFUL_STATES = {State.HEALTHY, State.SKIPPED, State.REMOVED}


class _TestUpdate(NamedTuple):
    state: str
    state_since: datetime | None
    first_failure_id: int | None
    recheck_in: int | None
    pk: int


def stored_conclusion(verdict: str, lean: str, explanation: dict[str, Any]) -> Conclusion:
    """Read a failure's `verdict`, `lean` and `explanation` columns. The verdict must not be empty."""
    links = _as_links(explanation["links"])
    judgement = Judgement(
        Verdict(verdict),
        explanation["reason"],
        links,
        matches_flake=explanation.get("matches_flake", False),
        other_test=explanation.get("other_test", ""),
    )
    if not lean:  # an earlier version judged it
        return Conclusion(judgement, lean_of_verdict(judgement.verdict))
    clues = []
    for stored_clue in explanation["clues"]:
        clue = Clue(*stored_clue)
        clues.append(clue._replace(links=_as_links(clue.links)))
    return Conclusion(judgement, Leaning(Lean(lean), tuple(clues)))


def _as_links(stored: Iterable[Sequence[Any]]) -> tuple[Link, ...]:
    return tuple(Link(*link) for link in stored)


def _as_explanation(conclusion: Conclusion) -> dict[str, Any]:
    judgement, leaning = conclusion
    explanation: dict[str, Any] = {
        "reason": judgement.reason,
        "links": judgement.links,
        "clues": leaning.clues,
    }
    if judgement.matches_flake:
        explanation["matches_flake"] = True
    if judgement.other_test:
        explanation["other_test"] = judgement.other_test
    return explanation


class BatchWriter:
    """Collects the conclusions about a batch of tests, and writes those that differ from what is stored."""

    def __init__(self, batch: TestBatch) -> None:
        self._batch = batch
        self._repository = batch.loader.repository
        self._to_judge: list[tuple[FailedTry, TestHistory]] = []
        self._flag_updates: list[tuple[bool, bool, int]] = []
        self._outdated_evidence: list[int] = []  # failure ids
        self._new_evidence: list[tuple[Any, ...]] = []
        self._test_updates: list[_TestUpdate] = []
        self._failure_modes: list[FailureMode] = []
        self._jobs_with_outdated_rollups: set[int] = set()
        self._events: list[Event] = []
        self._reworded_failures: list[int] = []

    def add(self, history: TestHistory, rejudge_since: float) -> None:
        """Collect the conclusions about one test, for `save` to write.

        Failures whose attempt finished before `rejudge_since` keep the verdict that they have.
        """
        for failure in history.assessment.timeline.failures:
            row = history.rows[failure.info.id]
            self._add_flags(failure, history)
            self._add_evidence(failure, history)
            if not row.verdict or failure.job.attempt_finished >= rejudge_since:
                self._to_judge.append((failure, history))

        if history.test_id != JOB_FAILURES:
            rows = self._oldest_first(history)
            self._add_state(history, rows)
            self._failure_modes += failure_modes_of(history)

    def _add_flags(self, failure: FailedTry, history: TestHistory) -> None:
        """Set the two flags that decide whether a failure counts toward the flake rate."""
        row = history.rows[failure.info.id]
        is_flake = history.assessment.is_flake(failure)
        is_first_try = history.assessment.timeline.is_first_try(failure)
        if is_flake == row.is_flake and is_first_try == row.is_first_try:
            return
        self._flag_updates.append((is_flake, is_first_try, row.pk))
        self._jobs_with_outdated_rollups.add(row.job_id)
        history.rows[row.pk] = row._replace(is_flake=is_flake, is_first_try=is_first_try)

    def _add_evidence(self, failure: FailedTry, history: TestHistory) -> None:
        row = history.rows[failure.info.id]
        evidence = history.assessment.evidence_of.get(failure)
        if evidence is None:
            if row.proof:
                self._outdated_evidence.append(row.pk)
            return

        passed_in_id = None
        if evidence.passed_in:
            passed_in_id = evidence.passed_in.id
        if (evidence.proof, evidence.at, passed_in_id) == (row.proof, row.proven_at, row.passed_in_id):
            return
        self._outdated_evidence.append(row.pk)
        proven_at = connection.ops.adapt_datetimefield_value(datetime.fromtimestamp(evidence.at, UTC))
        self._new_evidence.append((row.pk, evidence.proof.value, proven_at, passed_in_id))

    def _oldest_first(self, history: TestHistory) -> list[FailureRow]:
        jobs = self._batch.loader.job_runs.by_job

        def order(row: FailureRow) -> tuple[float, str, str]:
            job = jobs[row.job_id]
            return job.finished, job.run, job.job_name

        rows = [row for row in history.rows.values() if row.job_id in jobs]
        return sorted(rows, key=order)

    def _add_state(self, history: TestHistory, rows: list[FailureRow]) -> None:
        assessment = history.assessment
        state_since = None
        if assessment.state_since:
            state_since = datetime.fromtimestamp(assessment.state_since, UTC)
        self._test_updates.append(
            _TestUpdate(
                state=assessment.state.value,
                state_since=state_since,
                first_failure_id=_first_flake_or_failure(rows),
                recheck_in=assessment.passes_until_change,
                pk=history.test_id,
            )
        )

    def save(self) -> None:
        # Judging comes first, so that it holds no write lock.
        conclusions = self._batch.conclude(self._to_judge)
        for failure, history in self._to_judge:
            row = history.rows[failure.info.id]
            judgement, leaning = conclusions[row.pk]
            if (judgement.verdict, leaning.lean) != (row.verdict, row.lean):
                self._jobs_with_outdated_rollups.add(row.job_id)
        self._write(conclusions, self._find_news(conclusions))

    def _find_news(self, conclusions: dict[int, Conclusion]) -> list[NewsItem]:
        since = live_since(self._repository)
        if since is None:
            return []
        news = find_news_of_tests(self._repository, self._batch.histories, since)
        return news + find_new_failures_in_quarantine(self._repository, self._to_judge, conclusions, since)

    @transaction.atomic
    def _write(self, conclusions: dict[int, Conclusion], news: list[NewsItem]) -> None:
        self._mark_outdated_rollups()
        bulk.update(Failure, self._flag_updates, ["is_flake", "is_first_try"])
        Evidence.objects.filter(Among("failure", self._outdated_evidence)).delete()
        bulk.insert(Evidence, self._new_evidence, ["failure_id", "proof", "at", "passed_in_id"])
        self._save_conclusions(conclusions)
        self._save_tests()
        events.record(self._repository, self._events, self._reworded_failures)
        record_news(self._repository, news)

    def _mark_outdated_rollups(self) -> None:
        """Add a pending update for each day on which a failure's verdict, lean or flags have changed.

        Without it, a crash before the rollups are rebuilt would leave them wrong: the next summarising
        would find these failures unchanged.
        """
        jobs = Job.objects.filter(Among("pk", self._jobs_with_outdated_rollups))
        run_times = jobs.values_list("attempt__run__created_at", flat=True).distinct()
        days = {created_at.date() for created_at in run_times}
        days -= set(self._repository.pending_updates.values_list("day", flat=True).distinct())
        updates = [PendingUpdate(repository=self._repository, day=day) for day in days]
        PendingUpdate.objects.bulk_create(updates)

    def _save_conclusions(self, conclusions: dict[int, Conclusion]) -> None:
        failures = Failure.objects.filter(Among("pk", conclusions))
        updates = []
        for pk, verdict, lean, explanation in failures.values_list("pk", "verdict", "lean", "explanation"):
            new = conclusions[pk]
            old = stored_conclusion(verdict, lean, explanation) if verdict else None
            if lean and new == old:
                continue
            updates.append((new.judgement.verdict.value, new.leaning.lean.value, _as_explanation(new), pk))
            if old and not lean and old.judgement == new.judgement:
                continue  # an upgrade has added the lean, which is no reason to touch a comment
            if verdict and verdict != new.judgement.verdict:
                self._add_event(Event.Kind.VERDICT_CHANGED, verdict, new.judgement.verdict, failure_id=pk)
            if lean and lean != new.leaning.lean:
                self._add_event(Event.Kind.LEAN_CHANGED, lean, new.leaning.lean, failure_id=pk)
            self._reworded_failures.append(pk)
        bulk.update(Failure, updates, ["verdict", "lean", "explanation"])

    def _save_tests(self) -> None:
        test_ids = [update.pk for update in self._test_updates]
        old_states = dict(Test.objects.filter(pk__in=test_ids).values_list("pk", "state"))
        for update in self._test_updates:
            old_state = old_states.get(update.pk, update.state)
            # Tests that never failed come and go by the hundred, and that is no news.
            has_news = update.first_failure_id or {old_state, update.state} - _UNEVENTFUL_STATES
            if update.state != old_state and has_news:
                self._add_event(Event.Kind.STATE_CHANGED, old_state, update.state, test_id=update.pk)
        bulk.update(Test, self._test_updates, ["state", "state_since", "first_failure_id", "recheck_in"])
        FailureMode.objects.filter(test__in=test_ids).delete()
        FailureMode.objects.bulk_create(self._failure_modes, batch_size=100)
        no_longer_needed = Quarantine.objects.filter(
            test__in=test_ids, test__state=State.RESOLVED, released_at=None
        )
        no_longer_needed.update(released_at=timezone.now())

    def _add_event(self, kind: Event.Kind, old: str, new: str, **subject: int) -> None:
        self._events.append(Event(repository=self._repository, kind=kind, old=old, new=new, **subject))


def _first_flake_or_failure(rows: list[FailureRow]) -> int | None:
    """The id of a test's first flake or, if it never flaked, of its first failure."""
    for row in rows:
        if row.is_flake:
            return row.pk
    if rows:
        return rows[0].pk
    return None
