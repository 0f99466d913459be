"""Compares each stored verdict and lean with what happened next. Neither looks ahead, so none is replayed."""

from collections import Counter
from dataclasses import asdict, dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Any, Self

from analysis.stats.enums import Lean, Verdict
from analysis.stats.jobs import JobRun
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, ended_red
from analysis.wording import percent
from history.models import Repository
from history.timelines.loader import TimelineLoader

MOST_EXCUSES_LISTED = 20
# These verdicts say that a re-run should pass. What is broken on the base is expected to fail again.
_EXPECTED_TO_PASS = (Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE)
_EXCUSING = (Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE, Verdict.BROKEN_ON_BASE)


class LaterOutcome(StrEnum):
    """What happened when a failure's code was run again."""

    PASSED = "passed"
    FAILED_AGAIN = "failed again"  # and never passed
    NOT_TRIED = "not tried again"


_RIGHT_IF = {Lean.NOT_YOURS: LaterOutcome.PASSED, Lean.YOURS: LaterOutcome.FAILED_AGAIN}


@dataclass(frozen=True)
class DoubtfulExcuse:
    """A failure that was expected to pass on a re-run, and then failed every time that it was tried."""

    failure_id: int
    test_id: int | None
    run_key: str
    attempt: int
    verdict: Verdict
    finished: float


@dataclass(frozen=True)
class LeanScore:
    """What became of the failures that had one lean, and that no verdict excused."""

    lean: Lean
    outcomes: Counter[LaterOutcome]

    @property
    def tried_again(self) -> int:
        return self.outcomes[LaterOutcome.PASSED] + self.outcomes[LaterOutcome.FAILED_AGAIN]

    @property
    def right(self) -> int:
        if self.lean not in _RIGHT_IF:
            return 0
        return self.outcomes[_RIGHT_IF[self.lean]]

    @property
    def how_often_right(self) -> str:
        """For example "9 of 10 (90%)". Empty for `unclear`, and if none was tried again."""
        if self.lean not in _RIGHT_IF or not self.tried_again:
            return ""
        return f"{self.right:,} of {self.tried_again:,} ({percent(self.right / self.tried_again)})"


@dataclass(frozen=True)
class Backtest:
    counts: dict[tuple[Verdict, LaterOutcome], int]  # of failures that made a job red
    doubtful_excuses: tuple[DoubtfulExcuse, ...]  # the newest few
    leans: tuple[LeanScore, ...] = ()

    def as_json(self) -> dict[str, Any]:
        counts = []
        for (verdict, outcome), failures in self.counts.items():
            counts.append([verdict, outcome, failures])
        return {
            "counts": counts,
            "doubtful_excuses": [asdict(excuse) for excuse in self.doubtful_excuses],
            "leans": [[score.lean, dict(score.outcomes)] for score in self.leans],
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        counts = {}
        for verdict, outcome, failures in content["counts"]:
            counts[Verdict(verdict), LaterOutcome(outcome)] = failures
        excuses = []
        for fields in content["doubtful_excuses"]:
            excuses.append(DoubtfulExcuse(**fields | {"verdict": Verdict(fields["verdict"])}))
        leans = []
        for lean, outcomes in content["leans"]:
            counted = Counter({LaterOutcome(outcome): failures for outcome, failures in outcomes.items()})
            leans.append(LeanScore(Lean(lean), counted))
        return cls(counts, tuple(excuses), tuple(leans))

    def count(self, *verdicts: Verdict, outcome: LaterOutcome | None = None) -> int:
        """Count the failures with one of these verdicts and this outcome. What isn't given may be any."""
        total = 0
        for (verdict, later_outcome), failures in self.counts.items():
            if verdicts and verdict not in verdicts:
                continue
            if outcome is None or later_outcome is outcome:
                total += failures
        return total

    @property
    def failures(self) -> int:
        return self.count()

    @property
    def excused(self) -> int:
        return self.count(*_EXCUSING)

    @property
    def excused_then_passed(self) -> int:
        return self.count(*_EXCUSING, outcome=LaterOutcome.PASSED)

    @property
    def excused_never_passed(self) -> int:
        """The failures that were expected to pass, were tried again, and failed every time."""
        return self.count(*_EXPECTED_TO_PASS, outcome=LaterOutcome.FAILED_AGAIN)

    @property
    def flakes_called_new(self) -> int:
        return self.count(Verdict.NEW, outcome=LaterOutcome.PASSED)

    @property
    def unknowable(self) -> int:
        """The failures whose code nobody ran again."""
        return self.count(outcome=LaterOutcome.NOT_TRIED)


def backtest(repository: Repository) -> Backtest:
    """Check every failure that made a job red, as far back as retention has kept passes."""
    loader = TimelineLoader(repository)
    failed_test_ids = repository.failures.counted().values_list("test", flat=True).distinct()
    counts: Counter[tuple[Verdict, LaterOutcome]] = Counter()
    # Excused failures are left out of the leans' scores, which they would flatter.
    with_leans = repository.failures.counted().exclude(verdict__in=_EXCUSING).exclude(lean="")
    stored_leans = dict(with_leans.values_list("pk", "lean"))
    scores = {lean: LeanScore(lean, Counter()) for lean in Lean}
    doubtful = []
    for history in loader.histories(map(loader.canonical, failed_test_ids)):
        timeline = history.assessment.timeline
        for failure in timeline.failures:
            stored_verdict = history.rows[failure.info.id].verdict
            if not stored_verdict or not ended_red(failure):
                continue
            verdict = Verdict(stored_verdict)
            outcome = _later_outcome(failure, timeline)
            counts[verdict, outcome] += 1
            if failure.info.id in stored_leans:
                scores[Lean(stored_leans[failure.info.id])].outcomes[outcome] += 1
            if verdict in _EXPECTED_TO_PASS and outcome is LaterOutcome.FAILED_AGAIN:
                excuse = DoubtfulExcuse(
                    failure_id=failure.info.id,
                    test_id=history.test_id or None,
                    run_key=failure.job.run,
                    attempt=failure.job.attempt,
                    verdict=verdict,
                    finished=failure.job.finished,
                )
                doubtful.append(excuse)
    doubtful.sort(key=attrgetter("finished"), reverse=True)
    return Backtest(dict(counts), tuple(doubtful[:MOST_EXCUSES_LISTED]), tuple(scores.values()))


def _later_outcome(failure: FailedTry, timeline: Timeline) -> LaterOutcome:
    outcome = LaterOutcome.NOT_TRIED
    for other in timeline.on_same_commit(failure):
        if not _runs_same_code_later(other.job, failure.job):
            continue
        if not ended_red(other):
            return LaterOutcome.PASSED
        outcome = LaterOutcome.FAILED_AGAIN
    return outcome


def _runs_same_code_later(job: JobRun, failed_job: JobRun) -> bool:
    """True if a job on the failed job's commit is a later try of the same code, in the same variant."""
    if job.variant != failed_job.variant or job.finished <= failed_job.finished:
        return False
    if job.run == failed_job.run:
        return job.attempt > failed_job.attempt
    # Two runs of one pull request's head may have been merged into different bases.
    return job.is_tracked and failed_job.is_tracked
