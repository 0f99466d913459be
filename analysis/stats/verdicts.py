"""The rules that answer "is this failure mine?". docs/reference/verdicts.md gives them in words.

A verdict uses only what had finished when the failure's attempt finished.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.base import Base
from analysis.stats.enums import Proof, Verdict
from analysis.stats.episodes import SHORT_EPISODE
from analysis.stats.evidence import Evidence
from analysis.stats.fixes import CHANGES_TO_TRUST, check_fix, unmerged_work_of
from analysis.stats.flakes import Flake
from analysis.stats.jobs import JobRun
from analysis.stats.links import Link, links_to_evidence, links_to_failures
from analysis.stats.tries import FailedTry, ended_red, red_in_change
from analysis.wording import count, first_of_tests

__all__ = ["Judgement", "Link", "OtherTests", "judge"]

INFRASTRUCTURE = {Cause.NETWORK: "the network", Cause.DISK: "the disk", Cause.RUNNER: "the runner"}
# A change can meet an outage twice by chance. A third time, with nobody else hit, points at the change.
HITS_TO_BLAME_THE_CHANGE = 3
OUTAGE_SECONDS = 7 * 24 * 3600  # a service that failed others so lately is still the likelier culprit
_A_RERUN_WOULD_TELL = "a re-run would show whether it is a flake"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str  # one sentence, all our own words: no text from a log
    links: tuple[Link, ...] = ()
    # It fails as a trusted flake does, but too often or after a named fix. This excuses nothing while
    # the test is red. Once it passes, it was that flake, and the change didn't bring it.
    matches_flake: bool = False
    other_test: str = ""  # the name that belongs where the reason has `wording.TEST`


class OtherTests(NamedTuple):
    """The other tests that had failed with a failure's fingerprint before it."""

    number: int
    first_name: str = ""


def judge(failure: FailedTry, assessment: Assessment, other_tests_hit: Callable[[], OtherTests]) -> Judgement:
    """Return the verdict of the first rule that fits."""
    rules = _Rules(failure, assessment, other_tests_hit)
    for rule in (
        rules.unknown,
        rules.never_excused,
        rules.infrastructure,
        rules.known_flake,
        rules.broken_on_base,
    ):
        judgement = rule()
        if judgement:
            return judgement
    return rules.new()


class _Rules:
    """The rules, applied to one failure. Each returns a judgement, or None if it doesn't fit."""

    def __init__(
        self, failure: FailedTry, assessment: Assessment, other_tests_hit: Callable[[], OtherTests]
    ) -> None:
        self.failure = failure
        self.job = failure.job
        self.info = failure.info
        self.assessment = assessment
        self.timeline = assessment.timeline
        self.until = failure.job.attempt_finished
        self.base = Base(failure, assessment.branch_results)
        self.other_tests_hit = other_tests_hit
        # A rule that nearly fitted says here why it didn't. That becomes the reason for `new`.
        self.why_not_excused = ""
        self.matches_flake = False

    def unknown(self) -> Judgement | None:
        if self.info.cause is Cause.CANCELLED:
            return Judgement(Verdict.UNKNOWN, "The job was cancelled, and we couldn't tell why.")
        if self.info.cause is Cause.UNKNOWN and self.info.is_generic:
            return Judgement(Verdict.UNKNOWN, "We couldn't read why this job failed.")
        if self.job.has_history:
            return None
        # A job may have been renamed, or sent under another name than GitHub's. Its test's history will do.
        if self.info.has_test and self.timeline.ran_before(self.job):
            return None
        return Judgement(Verdict.UNKNOWN, "We have no earlier run of this job to compare with.")

    def never_excused(self) -> Judgement | None:
        # A failure that has moved, or has other values, may be in another cluster than the one marked.
        matching = self.same_failures + [evidence.failure for evidence in self.matching_evidence]
        if not any(other.info.never_excuse for other in matching):
            return None
        self.why_not_excused = 'Someone marked this "never excuse".'
        return self.new()

    def infrastructure(self) -> Judgement | None:
        culprit = INFRASTRUCTURE.get(self.info.cause)
        if not culprit:
            return None
        # A lost runner prints nothing to recognise it by, but we have GitHub's own word for it.
        if self.info.is_generic and self.info.cause is not Cause.RUNNER:
            return None
        own_jobs = [other.job for other in self.same_failures if other.job.change == self.job.change]
        outage_start = min(job.finished for job in own_jobs) - OUTAGE_SECONDS
        others_hit = [other for other in self.same_failures_elsewhere if other.job.finished >= outage_start]
        # One outage hits a whole matrix at once, so the hits must be in more than one attempt.
        own_attempts = {(job.run, job.attempt) for job in own_jobs}
        if len(own_attempts) > 1 and len(own_jobs) >= HITS_TO_BLAME_THE_CHANGE and not others_hit:
            self.why_not_excused = (
                f"It looks like trouble with {culprit}, but it has happened {len(own_jobs)} times with "
                f"{self.job.change_in_words}, and lately to nobody else."
            )
            return self.new()
        reason = f"No test is to blame: {culprit} failed."
        return Judgement(Verdict.INFRASTRUCTURE, reason, links_to_failures(others_hit))

    def known_flake(self) -> Judgement | None:
        flake = self.flake
        if not flake or self.job.is_incident:
            return None
        if self.info.is_generic and not self.info.passed_on_retry:
            return None
        if not self._is_trusted(flake):
            self.why_not_excused = (
                f"It has flaked this way, but only in unmerged work: {_A_RERUN_WOULD_TELL}."
            )
            return None
        is_over = self._is_over(flake)
        # A flake is over after enough clean runs, or from a commit that a person named as its fix.
        # Only the clean runs show that it is gone: a named fix may not hold.
        is_gone = is_over and self._has_stayed_away(flake)
        self.matches_flake = not is_gone
        flaked_despite_fix = is_over and not is_gone and self.info.passed_on_retry
        if is_over and not flaked_despite_fix:
            self.why_not_excused = (
                f"It used to flake this way, but that was fixed before {self._base_in_words}."
            )
            if flake.fix_check.inconclusive:
                self.why_not_excused = (
                    f"Since its recorded fix it has flaked only in unmerged work: {_A_RERUN_WOULD_TELL}."
                )
            return None
        too_many = self._too_many_failures(flake) if ended_red(self.failure) else ""
        if too_many:
            self.why_not_excused = f"It flakes this way, but {too_many} are too many for a flake this rare."
            return None

        if flaked_despite_fix and self._disproves_fix(flake):
            advice = "it passed on retry, so the recorded fix did not hold"
        elif flaked_despite_fix:
            advice = "it passed on retry, so this change may lack or undo the recorded fix"
        elif self.info.passed_on_retry:
            advice = "it passed on retry"
        elif flake.fixed_at is not None or flake.progress().is_resolved:
            advice = f"it has been fixed since {self._base_in_words}"
            if not self.job.is_tracked:
                advice += ", so rebase"
        else:
            advice = "a re-run should pass"
        # The reason gives no rate. The test's own rate is shown beside it, and this flake's may differ.
        where = "before" if self.job.is_tracked else "outside this change"
        reason = f"It has flaked this way {where}; {advice}."
        return Judgement(Verdict.KNOWN_FLAKE, reason, links_to_evidence(flake.evidence))

    def broken_on_base(self) -> Judgement | None:
        if self.info.is_generic or self.info.passed_on_retry or not self.job.knows_base:
            return None
        on_base = self.failure_on_base
        if not on_base or on_base.job.change == self.job.change:
            return None
        if self.timeline.has_revert(on_base.job.commit_time, self.job.commit_time):
            return None
        if self._flake_explains_base(on_base):
            return None
        reason = self._where_else_it_fails(on_base.job)
        return Judgement(Verdict.BROKEN_ON_BASE, reason, links_to_failures([on_base]))

    def new(self) -> Judgement:
        reason = self.why_not_excused
        if self.info.passed_on_retry:
            code = self.job.code_in_words
            reason = reason or f"It passed on retry, but is new: {code} may have brought the flake."
            return Judgement(Verdict.NEW_FLAKE, reason)
        if self.flake:
            links = links_to_evidence(self.flake.evidence)
        else:
            links = links_to_failures(self.same_failures_elsewhere)
        reason = reason or self._what_its_history_says()
        if reason:
            return Judgement(Verdict.NEW, reason, links, self.matches_flake)

        others = self.other_tests_hit()
        if others.number:
            reason = f"It is new here, though this error has hit {first_of_tests(others.number)}."
        else:
            reason = f"It has never failed this way outside {self.job.change_in_words}."
        return Judgement(Verdict.NEW, reason, links, self.matches_flake, others.first_name)

    # What the rules look at.

    def _matches(self, other: FailedTry) -> bool:
        return self.timeline.modes.match(other, self.failure, self.until)

    @cached_property
    def outside_evidence(self) -> list[Evidence]:
        """The test's evidence, of any failure mode, less this change's own and that of unmerged forks."""
        outside = []
        for evidence in self.assessment.evidence:
            if evidence.at <= self.until and self.job.may_learn_from(evidence.failure.job):
                outside.append(evidence)
        return outside

    @cached_property
    def matching_evidence(self) -> list[Evidence]:
        return [evidence for evidence in self.outside_evidence if self._matches(evidence.failure)]

    @cached_property
    def flake(self) -> Flake | None:
        """The flake that this failure matches, if there is outside evidence of one."""
        if not self.matching_evidence:
            return None
        on_this_branch = []
        for evidence in self.matching_evidence:
            if evidence.failure.job.branch == self.job.branch:
                on_this_branch.append(evidence)
        # This branch's evidence goes first: a flake that was fixed here may live on in a release branch.
        return Flake(self.timeline, on_this_branch or self.matching_evidence, self.until)

    @cached_property
    def all_flaking(self) -> Flake:
        """All the test's failure modes, taken as one flake. It needs some outside evidence."""
        return Flake(self.timeline, self.outside_evidence, self.until)

    @cached_property
    def same_failures(self) -> list[FailedTry]:
        """The test's matching failures so far, this one included."""
        return self.timeline.same_failures(self.failure)

    @cached_property
    def same_failures_elsewhere(self) -> list[FailedTry]:
        return [other for other in self.same_failures if not self.job.shares_change_with(other.job)]

    @cached_property
    def failure_on_base(self) -> FailedTry | None:
        return self.base.same_failure()

    # The conditions of `known_flake`.

    def _is_trusted(self, flake: Flake) -> bool:
        """True if the flake has shown in code that has landed, or in several unmerged changes."""
        unmerged_changes = set()
        for evidence in flake.evidence:
            job = evidence.failure.job
            if self._has_landed(job):
                return True
            unmerged_changes.add(unmerged_work_of(job))
        return len(unmerged_changes) >= CHANGES_TO_TRUST

    def _has_landed(self, job: JobRun) -> bool:
        """True if the job's code is on the default branch, or on the branch that this change aims at."""
        is_upstream = job.is_on_default or job.branch == self.job.branch
        return is_upstream and (job.is_tracked or job.merged <= self.until)

    def _is_over(self, flake: Flake) -> bool:
        """True if the flake had been fixed, or had stayed away, by this change's base."""
        return any(found.is_over_at(self.job.commit_time) for found in self._with_all_flaking(flake))

    def _disproves_fix(self, flake: Flake) -> bool:
        """True if this failure, which passed on retry, completes the proof that the fix didn't hold."""
        evidence = [*flake.evidence, Evidence(self.failure, Proof.RETRY, self.job.finished)]
        return bool(check_fix(evidence, self.timeline.modes, self.until).disproving)

    def _has_stayed_away(self, flake: Flake) -> bool:
        return any(found.has_stayed_away_at(self.job.commit_time) for found in self._with_all_flaking(flake))

    def _with_all_flaking(self, flake: Flake) -> list[Flake]:
        """Return the flake and, if the test has other evidence, all of its flaking taken as one flake.

        A rare failure mode needs very many clean runs, so it is also over once all the test's flaking is.
        """
        if len(self.outside_evidence) > len(flake.evidence):
            return [flake, self.all_flaking]
        return [flake]

    def _too_many_failures(self, flake: Flake) -> str:
        """Describe the failures that are too many for the flake to explain. Return "" if none are."""
        streak = flake.streak(self.failure)
        if not streak.is_plausible:
            return f"{streak.failures} failures in {streak.tries} tries of this code"
        in_this_change = self._failures_in_a_row_in_this_change()
        if not flake.explains_in_a_row(in_this_change):
            return f"{in_this_change} failures in a row in {self.job.change_in_words}"
        if self.failure_on_base:
            before_this_change = self.base.failures_in_a_row(self.failure_on_base.job.variant)
            if not flake.explains_in_a_row(before_this_change):
                return f"{before_this_change} failures in a row before {self.job.code_in_words}"
        return ""

    def _failures_in_a_row_in_this_change(self) -> int:
        """Count the change's latest failures of this kind in a row, over all its pushes.

        One commit's would not be enough, since authors push more often than they re-run.
        """
        own_failures = red_in_change(self.same_failures, self.job)
        if len(own_failures) <= SHORT_EPISODE:
            return len(own_failures)  # any flake explains so few, so the passes needn't be loaded
        return len(self.timeline.latest_in_a_row(self.job, own_failures))

    # The rest.

    def _flake_explains_base(self, on_base: FailedTry) -> bool:
        """True if the base isn't broken, but was merely hit by the flake."""
        if self.flake is None:
            return False
        in_a_row = self.base.failures_in_a_row(on_base.job.variant)
        return self.flake.explains_in_a_row(in_a_row) and self.flake.streak(on_base).is_plausible

    def _where_else_it_fails(self, base: JobRun) -> str:
        """Return the reason for `broken_on_base`. A run that names no commit may be of this very one."""
        sha = f" ({base.sha[:7]})" if base.sha else ""
        if self.job.is_tracked:
            if base.sha and self.job.sha:
                return f"It was already failing the same way on an earlier commit{sha}."
            return "It was already failing the same way in an earlier run, perhaps of the same commit."
        if not base.sha:
            return "It fails the same way in an earlier run of the base branch."
        if base.sha == self.job.sha:
            return f"It fails the same way on the base branch, at this same commit{sha}."
        if base.commit_time == self.job.commit_time:
            return f"It fails the same way on this change's base{sha}, without this change."
        return f"It fails the same way on an earlier commit{sha}, without this change."

    @property
    def _base_in_words(self) -> str:
        return "this commit" if self.job.is_tracked else "this change's base"

    def _what_its_history_says(self) -> str:
        """Return the reason for `new` when no excuse came close, or "" if there is nothing to say."""
        if self.job.is_incident:
            return (
                "Many of this job's tests failed together, probably in one incident: a re-run may clear it."
            )
        if self.info.is_generic:
            return "It printed too little to be compared with earlier failures."
        other_pulls = set()
        for other in self.same_failures_elsewhere:
            if other.job.pull is not None and not other.job.is_tracked:
                other_pulls.add(other.job.pull)
        if other_pulls:
            return (
                f"{count(len(other_pulls), 'other pull request')} failed this way too: {_A_RERUN_WOULD_TELL}."
            )
        if self.same_failures_elsewhere:
            return "It has failed this way before, but was never proven to be a flake: a re-run would tell."
        if self.info.cause is Cause.TEST and self.outside_evidence:
            if self.all_flaking.is_over_at(self.job.commit_time):
                return "This test used to be flaky, but that stopped; this failure is a new one."
            return f"This test is flaky, but has never failed this way outside {self.job.change_in_words}."
        return ""
