"""Is this failure mine? A verdict uses only what had finished when its attempt finished."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.base import Base
from analysis.stats.enums import Proof, Verdict
from analysis.stats.episodes import SHORT_EPISODE
from analysis.stats.evidence import Evidence
from analysis.stats.flakes import Flake
from analysis.stats.jobs import JobRun
from analysis.stats.timeline import FailedTry, ended_red
from analysis.wording import count, percent

INFRASTRUCTURE = {Cause.NETWORK: "the network", Cause.DISK: "the disk", Cause.RUNNER: "the runner"}
# A change can meet an outage twice by chance. A third time, with nobody else hit, points at the change.
HITS_TO_BLAME_THE_CHANGE = 3
OUTAGE_SECONDS = 7 * 24 * 3600  # a service that failed others so lately is still the likelier culprit
# One unmerged change may have brought the flake itself; two that share it hardly did.
CHANGES_TO_TRUST = 2
LINKS_SHOWN = 3

_PROOFS = {
    Proof.RETRY: "passed on a retry",
    Proof.ATTEMPT: "passed when re-run",
    Proof.COMMIT: "passed in another run of the commit",
    Proof.EPISODES: "came and went",
}


class Link(NamedTuple):
    """An attempt that a verdict rests on."""

    label: str
    run: str
    attempt: int


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str  # one sentence, all our own words: no text from a log
    links: tuple[Link, ...] = ()


def judge(failure: FailedTry, assessment: Assessment, other_tests_hit: Callable[[], int]) -> Judgement:
    """The first rule that fits wins. `other_tests_hit` counts those that had this fingerprint before."""
    case = _Case(failure, assessment, other_tests_hit)
    return (
        case.unknown()
        or case.never_excused()
        or case.infrastructure()
        or case.known_flake()
        or case.broken_on_base()
        or case.new()
    )


class _Case:
    def __init__(
        self, failure: FailedTry, assessment: Assessment, other_tests_hit: Callable[[], int]
    ) -> None:
        self.failure, self.job, self.info = failure, failure.job, failure.info
        self.assessment, self.timeline = assessment, assessment.timeline
        self.until, self.base = failure.job.attempt_finished, Base(failure, assessment.timeline)
        self.other_tests_hit = other_tests_hit
        self.doubt = ""  # why the first excuse that nearly fitted didn't

    def unknown(self) -> Judgement | None:
        if self.info.cause is Cause.CANCELLED:
            return Judgement(Verdict.UNKNOWN, "The job was cancelled, and we couldn't tell why.")
        if self.info.cause is Cause.UNKNOWN and self.info.is_generic:
            return Judgement(Verdict.UNKNOWN, "We couldn't read why this job failed.")
        if not self.job.has_history:
            return Judgement(Verdict.UNKNOWN, "We have no earlier run of this job to compare with.")
        return None

    def never_excused(self) -> Judgement | None:
        if not self.info.never_excuse:
            return None
        self.doubt = 'Someone marked this "never excuse".'
        return self.new()

    def infrastructure(self) -> Judgement | None:
        culprit = INFRASTRUCTURE.get(self.info.cause)
        # A lost runner is GitHub's own word, and prints nothing to recognise it by.
        if not culprit or (self.info.is_generic and self.info.cause is not Cause.RUNNER):
            return None
        own = [each.job for each in self.alike if each.job.change == self.job.change]
        start = min(job.finished for job in own) - OUTAGE_SECONDS
        others = [each for each in self.alike_elsewhere if each.job.finished >= start]
        is_repeated = len({(job.run, job.attempt) for job in own}) > 1  # one outage hits a whole matrix
        if is_repeated and len(own) >= HITS_TO_BLAME_THE_CHANGE and not others:
            self.doubt = f"It looks like {culprit}, but only this change keeps hitting it ({len(own)} times)."
            return self.new()
        return Judgement(Verdict.INFRASTRUCTURE, f"No test is to blame: {culprit} failed.", _hits(others))

    def known_flake(self) -> Judgement | None:
        flake = self.flake
        if not flake or self.job.is_incident or (self.info.is_generic and not self.info.passed_on_retry):
            return None
        if not self._is_trusted(flake):
            self.doubt = "It has flaked this way, but only in unmerged work: a re-run would tell."
            return None
        if self._is_over(flake):
            self.doubt = "It used to flake this way, but that was fixed before this change's base."
            return None
        if ended_red(self.failure) and (failures := self._too_many(flake)):
            self.doubt = (
                f"It flakes this way, but {failures} are too many "
                f"for a flake that strikes {percent(flake.rate.value)} of runs."
            )
            return None
        if self.info.passed_on_retry:
            advice = "it passed on retry"
        elif flake.fixed_at is not None or flake.progress().is_resolved:
            advice = "it has been fixed since this change's base, so rebase"
        else:
            advice = "a re-run should pass"
        times = count(len(flake.evidence), "time")
        reason = f"It has flaked this way {times} outside this change; {advice}."
        return Judgement(Verdict.KNOWN_FLAKE, reason, _proofs(flake.evidence))

    def broken_on_base(self) -> Judgement | None:
        if self.info.is_generic or self.info.passed_on_retry or not self.job.knows_base:
            return None
        broken = self.broken_base
        if (
            not broken
            or broken.job.change == self.job.change
            or self.timeline.job_index.has_revert(broken.job.commit_time, self.job.commit_time)
            or self._is_just_the_flake(broken)
        ):
            return None
        where = (
            "this change's base" if broken.job.commit_time == self.job.commit_time else "an earlier commit"
        )
        commit = f" ({broken.job.sha[:7]})" if broken.job.sha else ""
        reason = f"It fails the same way on {where}{commit}, without this change."
        return Judgement(Verdict.BROKEN_ON_BASE, reason, _hits([broken]))

    def new(self) -> Judgement:
        if self.info.passed_on_retry:
            reason = self.doubt or "It passed on retry, but is new: this change may have brought the flake."
            return Judgement(Verdict.NEW_FLAKE, reason)
        links = _proofs(self.flake.evidence) if self.flake else _hits(self.alike_elsewhere)
        return Judgement(Verdict.NEW, self.doubt or self._what_is_known(), links)

    def _what_is_known(self) -> str:
        if self.job.is_incident:
            return "Much of this job failed together: one incident, which a re-run may clear."
        if self.info.is_generic:
            return "It printed nothing by which we could recognise it."
        if pulls := {each.job.pull for each in self.alike_elsewhere if not each.job.is_tracked} - {None}:
            return f"{count(len(pulls), 'other pull request')} failed this way too: a re-run would tell."
        if self.alike_elsewhere:
            return "It has failed this way before, but was never shown to be a flake: a re-run would tell."
        if self.info.cause is Cause.TEST and self.outside_evidence:
            old = Flake(self.timeline, self.outside_evidence, self.until)
            if old.is_over_at(self.job.commit_time):
                return "This test's old flake has stayed away; this failure is a new one."
            return "This test is flaky, but has never failed this way."
        if others := self.other_tests_hit():
            return f"It is new here, though this error has hit {count(others, 'other test')}."
        return "It has never failed this way outside this change."

    @cached_property
    def outside_evidence(self) -> list[Evidence]:
        """Of any fingerprint: what was known by then, less this change's own and unmerged forks'."""
        return [
            each
            for each in self.assessment.evidence
            if each.at <= self.until
            and not self._is_own(each.failure.job)
            and (not each.failure.job.is_fork or each.failure.job.merged <= self.until)
        ]

    @cached_property
    def flake(self) -> Flake | None:
        found = [
            each for each in self.outside_evidence if each.failure.info.fingerprint == self.info.fingerprint
        ]
        # A flake that was fixed here may live on in a release branch.
        here = [each for each in found if each.failure.job.branch == self.job.branch]
        return Flake(self.timeline, here or found, self.until) if found else None

    @cached_property
    def alike(self) -> list[FailedTry]:
        return [
            each
            for each in self.timeline.failures
            if each.info.fingerprint == self.info.fingerprint and each.job.finished <= self.until
        ]

    @cached_property
    def alike_elsewhere(self) -> list[FailedTry]:
        return [each for each in self.alike if not self._is_own(each.job)]

    def _is_own(self, job: JobRun) -> bool:
        return (
            job.change == self.job.change
            or (bool(job.sha) and job.sha == self.job.sha)
            # A pull request's own branch is tracked if it is long-lived, as `develop` is.
            or (job.is_tracked and job.branch == self.job.head_branch)
        )

    def _is_over(self, flake: Flake) -> bool:
        """A rare way of failing is over, at the latest, when all the test's flaking is."""
        if flake.is_over_at(self.job.commit_time):
            return True
        has_other_ways = len(self.outside_evidence) > len(flake.evidence)
        whole_test = Flake(self.timeline, self.outside_evidence, self.until)
        return has_other_ways and whole_test.is_over_at(self.job.commit_time)

    def _is_trusted(self, flake: Flake) -> bool:
        """A branch that pull requests target may itself be unmerged work, and is then one change."""
        job_runs = [each.failure.job for each in flake.evidence]
        return (
            any(map(self._has_landed, job_runs))
            or len({job.branch if job.is_tracked else job.head_branch or job.change for job in job_runs})
            >= CHANGES_TO_TRUST
        )

    def _has_landed(self, job: JobRun) -> bool:
        is_upstream = job.is_on_default or job.branch == self.job.branch
        return is_upstream and (job.is_tracked or job.merged <= self.until)

    def _too_many(self, flake: Flake) -> str:
        """Why the flake can't explain how often it has failed, or empty if it can."""
        if not (streak := flake.streak(self.failure)).is_plausible:
            return f"{streak.failures} failures in {streak.tries} tries of this code"
        if not flake.explains_in_a_row(pushes := self._failures_in_a_row_in_this_change()):
            return f"{pushes} failures in a row in this change"
        if self.broken_base and not flake.explains_in_a_row(
            commits := self.base.failures_in_a_row(self.broken_base.job.variant)
        ):
            return f"{commits} failures in a row before this change"
        return ""

    def _failures_in_a_row_in_this_change(self) -> int:
        """Authors push more often than they re-run."""
        own = [each for each in self.alike if self._is_own(each.job) and ended_red(each)]
        if len(own) <= SHORT_EPISODE:
            return len(own)
        newest_first = (
            each
            for each in reversed(self.timeline.tries)
            if each.job.variant == self.job.variant
            and each.job.finished <= self.until
            and self._is_own(each.job)
        )
        return len(list(takewhile(own.__contains__, newest_first)))

    @cached_property
    def broken_base(self) -> FailedTry | None:
        return self.base.same_failure()

    def _is_just_the_flake(self, broken: FailedTry) -> bool:
        return (
            self.flake is not None
            and self.flake.explains_in_a_row(self.base.failures_in_a_row(broken.job.variant))
            and self.flake.streak(broken).is_plausible
        )


def _place(job: JobRun) -> str:
    if job.is_tracked:
        return f"commit {job.sha[:7]}" if job.sha else "the default branch"
    return f"pull request {job.pull}" if job.pull else "another branch"


def _proofs(evidence: Sequence[Evidence]) -> tuple[Link, ...]:
    return _links((each.failure.job, _PROOFS[each.proof]) for each in reversed(evidence))


def _hits(failures: Sequence[FailedTry]) -> tuple[Link, ...]:
    return _links((each.job, "failed") for each in reversed(failures))


def _links(newest_first: Iterable[tuple[JobRun, str]]) -> tuple[Link, ...]:
    links: dict[str, Link] = {}
    for job, what in newest_first:
        label = f"{_place(job)}: {what}"
        # Without a commit or a pull request to name, only the run tells two apart.
        links.setdefault(label if job.sha else job.run, Link(label, job.run, job.attempt))
        if len(links) == LINKS_SHOWN:
            break
    return tuple(links.values())
