"""Lists of runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

import pandas as pd
from django.db.models import Count, Q
from django.utils import timezone

from analysis.stats.enums import Verdict
from history.models import Attempt, Cluster, Failure, Run, Test
from history.models.runs import RunQuerySet
from history.queries.verdicts import MOST_URGENT_FIRST
from history.queries.window import Window

# GitHub's conclusions that nobody needs to act on; files come with none.
_FINE = ("", "success", "neutral", "skipped")
_MOST_FILTERED = 10_000  # runs; a database takes only so many ids in one query
# After an uploaded run's last upload. It is as long as a job may take on GitHub's runners.
MISSING_JOBS_AWAITED_FOR = timedelta(hours=6)


class Outcome(StrEnum):
    RUNNING = "running"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNREAD = "unread"  # we have none of its jobs
    INCOMPLETE = "incomplete"  # nothing failed, but a job that usually reports never did
    PASSED_ON_RERUN = "passed_on_rerun"
    PASSED = "passed"


@dataclass(frozen=True)
class RunSearch:
    text: str = ""  # in its title or branch; or its id, commit or pull request
    verdict: str = ""  # its most urgent one, or ANY_FAILURE, or FLAKY
    test: Test | None = None  # that failed in it
    cluster: Cluster | None = None


ANY_FAILURE = "any"
FLAKY = "flaky"  # a flake made some attempt red, whatever we could say at the time


@dataclass(frozen=True)
class ListedRun:
    run: Run  # with its pull request loaded
    outcome: Outcome
    attempts: int
    verdicts: list[tuple[Verdict, int]]  # failures over all attempts, the most urgent first


def newest_runs(window: Window, search: RunSearch, offset: int, limit: int) -> tuple[int, list[ListedRun]]:
    """How many runs fit, and a page of them."""
    runs = _matching(window.scope.runs(), search.text)
    if search.verdict or search.test or search.cluster:
        runs = runs.filter(pk__in=_failing_runs(window, search))
    page = runs.select_related("pull").newest_first()[offset : offset + limit]
    return runs.count(), describe_runs(list(page))


def describe_runs(runs: Sequence[Run]) -> list[ListedRun]:
    attempts = defaultdict(list)
    for attempt in Attempt.objects.filter(run__in=runs).order_by("number"):
        attempts[attempt.run_id].append(attempt)
    counts: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    failures = Failure.objects.counted().filter(job__attempt__run__in=runs)
    for run_id, verdict, count in failures.values_list("job__attempt__run", "verdict").annotate(Count("pk")):
        counts[run_id][verdict or Verdict.UNKNOWN] += count
    return [
        ListedRun(
            run,
            outcome_of(attempts[run.pk]),
            max((attempt.number for attempt in attempts[run.pk]), default=0),
            [(each, counts[run.pk][each]) for each in MOST_URGENT_FIRST if each in counts[run.pk]],
        )
        for run in runs
    ]


def outcome_of(attempts: Sequence[Attempt]) -> Outcome:
    """Of a run, given its attempts in order."""
    if not attempts:
        return Outcome.UNREAD
    last = attempts[-1]
    if not last.is_complete:
        return Outcome.RUNNING
    if missing_jobs_of(last):
        last_upload = last.finished_at or last.started_at
        if timezone.now() - last_upload < MISSING_JOBS_AWAITED_FOR:
            return Outcome.RUNNING
        return Outcome.FAILED if last.is_red else Outcome.INCOMPLETE
    if last.is_red and last.conclusion != "success":  # a gate may have let its failures through
        return Outcome.FAILED
    if last.conclusion not in _FINE:
        return Outcome.CANCELLED if last.conclusion == "cancelled" else Outcome.FAILED
    if not last.finished_at and last.conclusion != "success":
        return Outcome.UNREAD
    return Outcome.PASSED_ON_RERUN if any(each.is_red for each in attempts[:-1]) else Outcome.PASSED


def missing_jobs_of(attempt: Attempt) -> list[str]:
    """Returns the names of the jobs that have yet to report. None has once GitHub has ended the attempt."""
    if attempt.conclusion:
        return []
    return list(attempt.missing_jobs)


def most_urgent_verdicts(failures: pd.DataFrame) -> pd.DataFrame:
    """Of `Window.failures`, a row for each run: its `day`, and its most urgent `verdict`."""
    ranked = failures["verdict"].cat.reorder_categories([each.value for each in MOST_URGENT_FIRST])
    rows = pd.DataFrame({"run": failures["run"], "day": failures["day"], "rank": ranked.cat.codes})
    runs = rows.groupby("run").min()
    return runs.assign(verdict=pd.Categorical.from_codes(runs["rank"].to_numpy(), ranked.cat.categories))


def _matching(runs: RunQuerySet, text: str) -> RunQuerySet:
    if not text:
        return runs
    number = text.removeprefix("#")
    fits = Q(key=text) | Q(title__icontains=text) | Q(branch__icontains=text) | Q(pull__title__icontains=text)
    if len(text) >= 7:
        fits |= Q(sha__startswith=text.lower())
    if number.isdecimal() and len(number) < 10:
        fits |= Q(pull__number=int(number))
    return runs.filter(fits)


def _failing_runs(window: Window, search: RunSearch) -> list[int]:
    failures = window.failures
    if search.test:
        failures = failures[failures["test"] == search.test.pk]
    if search.cluster:
        fingerprints = list(search.cluster.fingerprints.values_list("pk", flat=True))
        failures = failures[failures["fingerprint"].isin(fingerprints)]
    if search.verdict == FLAKY:
        failures = failures[failures["is_flake"] & ~failures["on_retry"]]
    runs = most_urgent_verdicts(failures)
    if search.verdict in MOST_URGENT_FIRST:
        runs = runs[runs["verdict"] == search.verdict]
    return list(runs.sort_values("day").index[-_MOST_FILTERED:].tolist())
