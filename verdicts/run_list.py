"""Runs as the rows of a list."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from analysis.stats.enums import MOST_URGENT_FIRST, Lean, Verdict
from history.models import Attempt, Job, Repository, Run
from history.queries.scope import RunScope
from verdicts.display import DisplayVerdict, display_verdict
from verdicts.failures import count_verdicts
from verdicts.outcomes import RunOutcome, outcome_of

# In the search for the latest red run, this many that were once red are looked at, a batch at a time.
ONCE_RED_RUNS_SEARCHED = 200
ONCE_RED_RUNS_AT_ONCE = 10


@dataclass(frozen=True)
class RunRow:
    run: Run
    outcome: RunOutcome
    attempts: int
    failures: Counter[tuple[Verdict, Lean]]  # over all attempts

    @property
    def verdicts(self) -> list[tuple[Verdict, int]]:
        """How many failures have each verdict, the most urgent first."""
        counts = Counter(verdict for verdict, _ in self.failures.elements())
        return [(verdict, counts[verdict]) for verdict in MOST_URGENT_FIRST if verdict in counts]

    @property
    def leans(self) -> Counter[Lean]:
        return Counter(lean for _, lean in self.failures.elements())

    @property
    def shown_as(self) -> list[tuple[DisplayVerdict, int]]:
        """How many failures are shown in each way, the most urgent first."""
        counts = Counter(display_verdict(verdict, lean) for verdict, lean in self.failures.elements())
        return [(shown_as, counts[shown_as]) for shown_as in DisplayVerdict if shown_as in counts]


def describe_runs(repository: Repository, runs: Sequence[Run]) -> list[RunRow]:
    attempts = _load_attempts(runs)
    outcomes = _outcomes(runs, attempts)
    verdict_counts = count_verdicts(repository, attempts)
    last_numbers = {attempt.run_id: attempt.number for attempt in attempts}

    rows = []
    for run in runs:
        counts = verdict_counts.get(run.pk, Counter())
        rows.append(RunRow(run, outcomes[run.pk], last_numbers.get(run.pk, 0), counts))
    return rows


def latest_red_run(scope: RunScope) -> Run | None:
    """The newest run whose outcome is "failed"."""
    red_attempts = Attempt.objects.filter(Q(is_red=True) | Q(conclusion="failure"), run=OuterRef("pk"))
    once_red = scope.runs().filter(Exists(red_attempts)).select_related("pull").newest_first()
    for start in range(0, ONCE_RED_RUNS_SEARCHED, ONCE_RED_RUNS_AT_ONCE):
        runs = list(once_red[start : start + ONCE_RED_RUNS_AT_ONCE])
        if not runs:
            break
        outcomes = _outcomes(runs, _load_attempts(runs))
        for run in runs:
            if outcomes[run.pk] is RunOutcome.FAILED:
                return run
    return None


def _load_attempts(runs: Sequence[Run]) -> list[Attempt]:
    return list(Attempt.objects.filter(run__in=runs).order_by("number"))


def _outcomes(runs: Sequence[Run], attempts: list[Attempt]) -> dict[int, RunOutcome]:
    """By run id."""
    attempts_by_run = defaultdict(list)
    for attempt in attempts:
        attempts_by_run[attempt.run_id].append(attempt)

    rerun_ids = [run_id for run_id, its_attempts in attempts_by_run.items() if len(its_attempts) > 1]
    jobs_by_run = defaultdict(list)
    for job in Job.objects.filter(attempt__run__in=rerun_ids).select_related("attempt"):
        jobs_by_run[job.attempt.run_id].append(job)
    return {run.pk: outcome_of(attempts_by_run[run.pk], jobs_by_run[run.pk]) for run in runs}
