"""A situation in the words of the comment, the check run and `why`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q

from analysis.stats.enums import Verdict
from analysis.wording import count
from bot.models import Rerun
from history.models import Attempt, Failure, PullRequest, Repository, Run
from history.queries.run import RunStory, story_of_pull, story_of_run
from history.queries.standing import Doubt, Row, Situation, Standing, looks_like_new_flake, rows_of, way_of
from history.queries.verdicts import Judged, verdicts_of

EARLIER_ATTEMPTS_SEARCHED = 20
NOUNS = {
    Verdict.NEW: "new failure",
    Verdict.UNKNOWN: "unexplained failure",
    Verdict.NEW_FLAKE: "possible new flake",
    Verdict.BROKEN_ON_BASE: "base-branch failure",
    Verdict.KNOWN_FLAKE: "known flake",
    Verdict.INFRASTRUCTURE: "infrastructure failure",
}
_DOUBTS = {
    Doubt.CANCELLED_JOB: ("{} didn't finish", "job"),
    Doubt.CANCELLED_RUN: ("{} didn't finish", "run"),
    Doubt.AWAITED_LOG: ("we haven't read the log of {} yet", "red job"),
    Doubt.UNREAD_FILE: ("{} couldn't be read", "file"),
    Doubt.MISSING_JOB: ("{} never reported", "usual job"),
    Doubt.STOPPED_EARLY: ("{} stopped before running every test", "job"),
    Doubt.SILENT_RUN: ("{} ended with no result that we could read", "run"),
}


@dataclass(frozen=True)
class Summary:
    repository: Repository
    sha: str
    stories: Sequence[RunStory]
    situation: Situation  # of them all
    pull: PullRequest | None = None
    earlier_flakes: list[Row] = field(default_factory=list)  # new ones, of its earlier pushes

    def rows(self, verdict: Verdict) -> list[Row]:
        return (
            self.situation.new_flakes if verdict is Verdict.NEW_FLAKE else self.situation.failing_as(verdict)
        )

    @cached_property
    def reruns(self) -> list[Attempt]:
        """The attempts whose failed jobs we re-ran."""
        runs = [story.run for story in self.stories]
        ours = Rerun.objects.filter(attempt__run__in=runs, state=Rerun.State.STARTED)
        return [each.attempt for each in ours.select_related("attempt__run").order_by("at")]

    @property
    def is_news(self) -> bool:
        """Whether it is worth a notification."""
        situation = self.situation
        if situation.standing is Standing.NEW or situation.new_flakes:
            return True
        # Only a comment's first text is sent by email, and the logs that are queued may well change it.
        if situation.awaiting_logs and not situation.failing_as(Verdict.UNKNOWN):
            return False
        if situation.is_waiting:
            # An upload comes before its job has ended, and a gate may yet let the failure through.
            return any(each.failure.job.conclusion not in ("", "success") for each in situation.blocking)
        return bool(situation.blocking) and not situation.is_green

    @property
    def doubts(self) -> list[str]:
        return doubts_in(self.situation)

    @property
    def mystery(self) -> str:
        """Empty if there is none."""
        number = len(self.situation.mysteries)
        return f"{count(number, 'failure')} that we couldn't judge went away" if number else ""

    @property
    def counts(self) -> str:
        return ", ".join(count(len(rows), noun) for it, noun in NOUNS.items() if (rows := self.rows(it)))

    @property
    def headline(self) -> str:
        if self.situation.is_green:
            return "All green"
        counts = self.counts
        so_far = counts + " so far" * self.situation.is_waiting
        match self.situation.standing:
            case Standing.UNSURE if self.rows(Verdict.UNKNOWN):
                return f"We can't tell if it is yours: {so_far}"
            case Standing.UNSURE:
                doubt = next(iter(self.doubts), self.mystery)
                return f"{counts}, but {doubt}" if counts else f"We can't tell: {doubt}"
            case Standing.RUNNING:
                return f"Still running: {so_far}" if counts else "Waiting for the runs to finish"
            case Standing.EXCUSED:
                return f"Nothing here looks like yours: {counts}{self._advice}"
            case _:
                return so_far

    @property
    def _advice(self) -> str:
        if self.rows(Verdict.BROKEN_ON_BASE):
            return ""
        red = [story.attempts[-1].attempt for story in self.stories if not story.situation.has_passed]
        return ", being re-run" if all(each in self.reruns for each in red) else ", safe to re-run"


def of_pull(pull: PullRequest) -> Summary:
    whole = story_of_pull(pull.repository, pull)
    stories, situation = whole.newest, whole.situation
    sha = pull.head_sha or next((story.run.sha for story in stories), "")
    # A rare flake hides on the next push, so a green one doesn't show that it is gone.
    earlier = filter(looks_like_new_flake, _flaked_earlier(pull, [story.run for story in stories]))
    shown = {way_of(row.judged) for row in (*situation.failing, *situation.new_flakes)}
    flakes = rows_of(each for each in earlier if way_of(each) not in shown)
    return Summary(pull.repository, sha, stories, situation, pull, flakes)


def of_run(run: Run) -> Summary:
    return of_story(story_of_run(run.repository, run))


def of_story(story: RunStory) -> Summary:
    return Summary(story.run.repository, story.run.sha, [story], story.situation)


def doubts_in(situation: Situation) -> list[str]:
    worded = ((*_DOUBTS[doubt], number) for doubt, number in situation.listed_doubts)
    return [words.format(count(number, noun)) for words, noun, number in worded]


def _flaked_earlier(pull: PullRequest, newest: list[Run]) -> list[Judged]:
    flaked = Failure.objects.counted().filter(
        Q(passed_on_retry=True) | Q(evidence__isnull=False),
        job__attempt__run__in=pull.runs.exclude(pk__in=[run.pk for run in newest]),
    )
    attempts = Attempt.objects.filter(pk__in=flaked.values("job__attempt")).order_by("-started_at")
    judged = verdicts_of(pull.repository, attempts[:EARLIER_ATTEMPTS_SEARCHED])
    return [each for each in judged if each.failure.passed_on_retry or hasattr(each.failure, "evidence")]
