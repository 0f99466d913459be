"""Runs as the rows of a list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count

from analysis.stats.enums import MOST_URGENT_FIRST, Verdict
from history.models import Attempt, Failure, Run
from verdicts.outcomes import RunOutcome, outcome_of


@dataclass(frozen=True)
class RunRow:
    run: Run
    outcome: RunOutcome
    attempts: int
    verdicts: list[tuple[Verdict, int]]  # failures over all attempts, the most urgent first


def describe_runs(runs: Sequence[Run]) -> list[RunRow]:
    attempts_by_run = defaultdict(list)
    for attempt in Attempt.objects.filter(run__in=runs).order_by("number"):
        attempts_by_run[attempt.run_id].append(attempt)
    verdicts_by_run: defaultdict[int, Counter[str]] = defaultdict(Counter)
    failures = Failure.objects.counted().filter(job__attempt__run__in=runs)
    for run_id, verdict, count in failures.values_list("job__attempt__run", "verdict").annotate(Count("pk")):
        verdicts_by_run[run_id][verdict or Verdict.UNKNOWN] += count

    rows = []
    for run in runs:
        attempts = attempts_by_run[run.pk]
        last_number = attempts[-1].number if attempts else 0
        counts = verdicts_by_run[run.pk]
        verdicts = [(verdict, counts[verdict]) for verdict in MOST_URGENT_FIRST if verdict in counts]
        rows.append(RunRow(run, outcome_of(attempts), last_number, verdicts))
    return rows
