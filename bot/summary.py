"""Where some runs stand, boiled down to what the comment, the check run and `why` say."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from django.db.models import Q

from analysis.stats.words import Verdict
from analysis.wording import count
from bot.models import Rerun
from history.models import Attempt, Failure, Job, PullRequest, Report, Repository, Run
from history.queries.run import RunStory, story_of_pull, story_of_run
from history.queries.runs import Outcome
from history.queries.verdicts import MOST_URGENT_FIRST, Judged, verdicts_of

EARLIER_ATTEMPTS_SEARCHED = 20
NOUNS = {
    Verdict.NEW: "new failure",
    Verdict.UNKNOWN: "unexplained failure",
    Verdict.NEW_FLAKE: "possible new flake",
    Verdict.BROKEN_ON_BASE: "base-branch failure",
    Verdict.KNOWN_FLAKE: "known flake",
    Verdict.INFRASTRUCTURE: "infrastructure failure",
}
_UNEXCUSED = (Verdict.NEW, Verdict.NEW_FLAKE)


class Mood(Enum):
    YOURS = auto()
    UNSURE = auto()
    WAITING = auto()
    NOT_YOURS = auto()
    GREEN = auto()


@dataclass(frozen=True)
class Row:
    """One test failing one way, in one job or many."""

    everywhere: list[Judged]  # the most urgent verdict first

    @property
    def judged(self) -> Judged:
        return self.everywhere[0]

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys(each.failure.job for each in self.everywhere))


@dataclass(frozen=True)
class Summary:
    repository: Repository
    sha: str
    stories: Sequence[RunStory]
    pull: PullRequest | None = None
    earlier_flakes: list[Row] = field(default_factory=list)  # new ones, of its earlier pushes

    @cached_property
    def failing(self) -> list[Row]:
        """No retry or re-run has mended them."""
        return rows_of(each for story in self.stories for each in blocking_in(story))

    @cached_property
    def new_flakes(self) -> list[Row]:
        """Nothing excused them, and they didn't come back."""
        gone = (each for story in self.stories for each, is_blocking in failures_in(story) if not is_blocking)
        return _suspects(gone, but=self.failing)

    def rows(self, verdict: Verdict) -> list[Row]:
        if verdict is Verdict.NEW_FLAKE:
            return self.new_flakes
        return [row for row in self.failing if row.judged.verdict is verdict]

    @cached_property
    def reruns(self) -> list[Attempt]:
        """The attempts whose failed jobs we re-ran."""
        runs = [story.run for story in self.stories]
        ours = Rerun.objects.filter(attempt__run__in=runs, state=Rerun.State.STARTED)
        return [each.attempt for each in ours.select_related("attempt__run").order_by("at")]

    @property
    def is_waiting(self) -> bool:
        return not self.stories or any(story.outcome is Outcome.RUNNING for story in self.stories)

    @cached_property
    def doubts(self) -> list[str]:
        """Why there may be failures that we haven't seen, besides runs that are under way."""
        ended = [story for story in self.stories if story.outcome is not Outcome.RUNNING]
        jobs = sum(job.stop == Job.Stop.DISMISSED for story in ended for job in standing_jobs(story))
        files = sum(len(unread_in(story)) for story in self.stories)
        logs = sum(self._awaits_log(job) for story in ended for job in standing_jobs(story))
        cancelled = sum(_was_cancelled(story) for story in ended)
        runs = sum(_is_silent(story) for story in ended)
        said = {
            f"{count(jobs, 'job')} didn't finish": jobs,
            f"{count(cancelled, 'run')} didn't finish": cancelled,
            f"we haven't read the log of {count(logs, 'red job')} yet": logs,
            f"{count(files, 'file')} couldn't be read": files,
            f"{count(runs, 'run')} ended with no result that we could read": runs,
        }
        return [doubt for doubt, number in said.items() if number]

    def _awaits_log(self, job: Job) -> bool:
        """Its reports may have come first, and only the log tells whether another step failed too."""
        is_fetched = bool(self.repository.github_id and job.github_id)
        return is_fetched and job.is_red and job.conclusion != "success" and job.log == Job.Log.UNREAD

    @cached_property
    def mood(self) -> Mood:
        if self.rows(Verdict.NEW):
            return Mood.YOURS
        if self.rows(Verdict.UNKNOWN):
            return Mood.UNSURE
        if self.is_waiting:
            return Mood.WAITING
        if self.doubts:
            return Mood.UNSURE
        if all(has_passed(story) for story in self.stories):
            return Mood.GREEN
        return Mood.YOURS if self.new_flakes else Mood.NOT_YOURS

    @property
    def is_news(self) -> bool:
        """Whether it is worth a notification."""
        if self.mood is Mood.YOURS or self.new_flakes:
            return True
        if self.is_waiting:
            # An upload comes before its job has ended, and a gate may yet let the failure through.
            return any(job.conclusion not in ("", "success") for row in self.failing for job in row.jobs)
        return bool(self.failing) and self.mood is not Mood.GREEN

    @property
    def counts(self) -> str:
        return ", ".join(count(len(rows), noun) for it, noun in NOUNS.items() if (rows := self.rows(it)))

    @property
    def headline(self) -> str:
        counts = self.counts
        so_far = counts + " so far" * self.is_waiting
        match self.mood:
            case Mood.YOURS:
                return so_far
            case Mood.UNSURE if self.rows(Verdict.UNKNOWN):
                return f"We can't tell if it is yours: {so_far}"
            case Mood.UNSURE:
                return f"{counts}, but {self.doubts[0]}" if counts else f"We can't tell: {self.doubts[0]}"
            case Mood.WAITING:
                return f"Still running: {so_far}" if counts else "Waiting for the runs to finish"
            case Mood.NOT_YOURS:
                return f"Nothing here looks like yours: {counts}{self._advice}"
            case Mood.GREEN:
                return "All green"

    @property
    def _advice(self) -> str:
        if self.rows(Verdict.BROKEN_ON_BASE):
            return ""
        red = [story.attempts[-1].attempt for story in self.stories if not has_passed(story)]
        return ", being re-run" if all(each in self.reruns for each in red) else ", safe to re-run"


def of_pull(pull: PullRequest) -> Summary:
    stories = story_of_pull(pull.repository, pull).newest
    sha = pull.head_sha or next((story.run.sha for story in stories), "")
    summary = Summary(pull.repository, sha, stories, pull)
    # A rare flake hides on the next push, so a green one doesn't show that it is gone.
    earlier = _flaked_earlier(pull, [story.run for story in stories])
    summary.earlier_flakes.extend(_suspects(earlier, but=[*summary.failing, *summary.new_flakes]))
    return summary


def of_run(run: Run) -> Summary:
    return Summary(run.repository, run.sha, [story_of_run(run.repository, run)])


def rows_of(failures: Iterable[Judged]) -> list[Row]:
    alike = defaultdict(list)
    for each in sorted(failures, key=lambda each: MOST_URGENT_FIRST.index(each.verdict)):
        alike[_way(each)].append(each)
    return [Row(everywhere) for everywhere in alike.values()]


def failures_in(story: RunStory) -> Iterator[tuple[Judged, bool]]:
    """Those of every attempt, each with whether it still stands."""
    for finding in (each for told in story.attempts for each in told.findings):
        yield from ((each, finding.is_blocking) for each in (finding.judged, *finding.also))


def blocking_in(story: RunStory) -> list[Judged]:
    return [each for each, is_blocking in failures_in(story) if is_blocking]


def has_passed(story: RunStory) -> bool:
    """A green run may hold failures: a gate let them through, or their job is allowed to fail."""
    if story.attempts and story.attempts[-1].attempt.conclusion in ("success", "skipped"):
        return True
    return story.outcome in (Outcome.PASSED, Outcome.PASSED_ON_RERUN) and not blocking_in(story)


def standing_jobs(story: RunStory) -> list[Job]:
    """Each job's latest try."""
    if story.attempts and story.attempts[-1].attempt.conclusion == "success":
        return [job for row in story.jobs for job in row.jobs[-1]]
    return [job for row in story.jobs for job in next(jobs for jobs in reversed(row.jobs) if jobs)]


def unread_in(story: RunStory) -> list[Report]:
    """A green job's broken file hides no failure."""
    jobs = [job for job in standing_jobs(story) if job.conclusion != "success"]
    return [report for told in story.attempts for report in told.unread if report.job in jobs]


def _was_cancelled(story: RunStory) -> bool:
    """With no job to show for it: one that is cancelled in the queue never reaches us."""
    is_cancelled = bool(story.attempts) and story.attempts[-1].attempt.conclusion == "cancelled"
    return is_cancelled and not any(job.stop for job in standing_jobs(story))


def _is_silent(story: RunStory) -> bool:
    is_cut_short = any(job.stop == Job.Stop.DISMISSED for job in standing_jobs(story))
    return not (has_passed(story) or blocking_in(story) or is_cut_short or _was_cancelled(story))


def _way(judged: Judged) -> tuple[int, int]:
    return judged.test.pk if judged.test else 0, judged.fingerprint.pk


def _suspects(gone: Iterable[Judged], but: list[Row]) -> list[Row]:
    shown = {_way(row.judged) for row in but}
    return rows_of(
        each
        for each in gone
        if each.verdict in _UNEXCUSED and not each.failure.job.is_incident and _way(each) not in shown
    )


def _flaked_earlier(pull: PullRequest, newest: list[Run]) -> list[Judged]:
    flaked = Failure.objects.counted().filter(
        Q(passed_on_retry=True) | Q(evidence__isnull=False),
        job__attempt__run__in=pull.runs.exclude(pk__in=[run.pk for run in newest]),
    )
    attempts = Attempt.objects.filter(pk__in=flaked.values("job__attempt")).order_by("-started_at")
    judged = verdicts_of(pull.repository, attempts[:EARLIER_ATTEMPTS_SEARCHED])
    return [each for each in judged if each.failure.passed_on_retry or hasattr(each.failure, "evidence")]
