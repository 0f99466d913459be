"""The rules that give a failure its lean. docs/reference/leans.md gives them in words.

Like a verdict, a lean uses only what had finished when the failure's attempt finished.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from analysis.diffs import Diff
from analysis.leans.clues import NO_DIFF, OF_CHANGE, OF_TRACKED_BRANCH, PART_OF_DIFF, Clue, Leaning
from analysis.leans.files import FileKind, traits_of
from analysis.leans.nearness import Nearness, Touch, nearest_file
from analysis.leans.precedents import Likeness, Resemblance
from analysis.leans.sites import FailureSite
from analysis.leans.track_record import TrackRecord
from analysis.results import Cause
from analysis.stats.enums import Lean, Verdict
from analysis.stats.verdicts import Judgement

# These fail the same way each time that they are given the same code.
_REPEATABLE_CAUSES = {Cause.BUILD: "A build", Cause.LINT: "A lint check"}
_SHARED = (Nearness.FIXTURE, Nearness.DEPENDENCIES, Nearness.SETUP)
# Earlier failures that are so like this one that they outweigh a change in the test's package.
_STRONG = (Likeness.SAME_TEST, Likeness.SAME_ERROR, Likeness.SAME_CHECK)
# These count only if the change is far from the failure.
_WEAK = (Likeness.SAME_TROUBLE, Likeness.FLAKY_NEIGHBOURS)
# With these, even a change to the failure's own code may have nothing to do with it.
_RAISES_DOUBT = (Likeness.SAME_TEST, Likeness.SAME_ERROR, Likeness.SAME_TROUBLE)
_EMPTY_DIFF = Clue("No file has changed since the run before.")
_CLUE_OF_VERDICT = {
    Verdict.KNOWN_FLAKE: Clue("It is a known flake."),
    Verdict.BROKEN_ON_BASE: Clue("It was already failing in an earlier run."),
    Verdict.INFRASTRUCTURE: Clue("The infrastructure failed, not a test."),
}


@dataclass(frozen=True)
class LeanInputs:
    """What is known of one failure. The two functions do work that many failures don't need."""

    judgement: Judgement
    diff: Diff  # what the change touched; `Diff()` if we don't know
    record: TrackRecord
    locate: Callable[[], FailureSite]
    find_resemblance: Callable[[], Resemblance]


def lean_of(inputs: LeanInputs) -> Leaning:
    """Return the lean of the first rule that fits."""
    rules = _Rules(inputs)
    for rule in (
        rules.excused,
        rules.passed_on_this_commit,
        rules.touches_its_code,
        rules.cannot_flake,
        rules.keeps_failing,
        rules.no_code_changed,
        rules.seen_before,
    ):
        leaning = rule()
        if leaning:
            return _within_verdict(leaning, inputs)
    return rules.never_seen()


def lean_of_verdict(verdict: Verdict) -> Leaning:
    """Return the lean of a failure of which only the verdict is known, as when its history is gone."""
    if verdict.excuses:
        return Leaning(Lean.NOT_YOURS, (_CLUE_OF_VERDICT[verdict],))
    return Leaning(Lean.UNCLEAR, (NO_DIFF,))


def _within_verdict(leaning: Leaning, inputs: LeanInputs) -> Leaning:
    """Some failures never lean away from the change, because their verdict has a reason to doubt them."""
    judgement = inputs.judgement
    if leaning.lean is not Lean.NOT_YOURS or judgement.verdict.excuses:
        return leaning
    if judgement.verdict is Verdict.UNKNOWN or inputs.record.is_never_excused:
        return Leaning(Lean.UNCLEAR, leaning.clues)
    return leaning


def _leaning(lean: Lean, *clues: Clue | None) -> Leaning:
    return Leaning(lean, tuple(clue for clue in clues if clue))


class _Rules:
    """The rules, applied to one failure. Each returns a leaning, or None if it doesn't fit."""

    def __init__(self, inputs: LeanInputs) -> None:
        self.inputs = inputs
        self.record = inputs.record
        self.diff = inputs.diff

    def excused(self) -> Leaning | None:
        verdict = self.inputs.judgement.verdict
        if not verdict.excuses:
            return None
        if verdict is not Verdict.KNOWN_FLAKE:
            return _leaning(Lean.NOT_YOURS, _CLUE_OF_VERDICT[verdict])
        if self.is_own_code_changed:
            return _leaning(Lean.UNCLEAR, self.diff_clue, Clue("A bug there could look just like the flake."))
        return _leaning(Lean.NOT_YOURS, _CLUE_OF_VERDICT[verdict], self.diff_clue)

    def passed_on_this_commit(self) -> Leaning | None:
        passed = self.record.passed_on_this_commit
        if not passed:
            return None
        # It flakes, but an unmerged change to its code may be what made it flaky.
        if self.is_own_code_changed and not self.record.job.is_tracked:
            return _leaning(Lean.UNCLEAR, passed, self.diff_clue)
        return _leaning(Lean.NOT_YOURS, passed)

    def touches_its_code(self) -> Leaning | None:
        if not self.is_own_code_changed:
            return None
        if self.record.keeps_failing:
            return _leaning(Lean.YOURS, self.diff_clue, self.record.keeps_failing)
        if self.resemblance.likeness in _RAISES_DOUBT:
            return _leaning(Lean.UNCLEAR, self.diff_clue, self.resemblance.clue)
        return _leaning(Lean.YOURS, self.diff_clue)

    def cannot_flake(self) -> Leaning | None:
        step = _REPEATABLE_CAUSES.get(self.record.failure.info.cause)
        if not step:
            return None
        clue = Clue(f"{step} seldom fails by chance.")
        if self.touch is None or self.record.fails_on_base:
            return _leaning(Lean.UNCLEAR, clue, self.record.fails_on_base, self.diff_clue)
        return _leaning(Lean.YOURS, clue, self.diff_clue if self.is_near or self.is_shared else None)

    def keeps_failing(self) -> Leaning | None:
        """A re-run is unlikely to fix these, so none is called a probable flake."""
        record = self.record
        if record.fails_on_base:
            return _leaning(Lean.UNCLEAR, record.fails_on_base, self.diff_clue)
        if not record.keeps_failing:
            # It looks like a known flake, but the verdict found that the flake can't explain it.
            return _leaning(Lean.UNCLEAR, self.diff_clue) if self.inputs.judgement.matches_flake else None
        may_be_the_cause = self.touch and self.touch.nearness is not Nearness.DOCS
        if may_be_the_cause and self.resemblance.likeness not in _STRONG:
            is_linked = self.is_near or self.is_shared
            return _leaning(Lean.YOURS, record.keeps_failing, self.diff_clue if is_linked else None)
        return _leaning(Lean.UNCLEAR, record.keeps_failing, self.resemblance.clue, self.diff_clue)

    def no_code_changed(self) -> Leaning | None:
        if self.diff.is_complete and self.touch and self.touch.nearness >= Nearness.OTHER_TEST:
            return _leaning(Lean.NOT_YOURS, self.diff_clue, self.resemblance.clue)
        return None

    def seen_before(self) -> Leaning | None:
        likeness = self.resemblance.likeness
        is_weak = likeness in _WEAK
        if not is_weak and likeness not in _STRONG:
            return None
        if not self.diff.is_complete or (is_weak and (self.is_near or self.changes_only_shared_files)):
            return _leaning(Lean.UNCLEAR, self.resemblance.clue, self.diff_clue)
        return _leaning(Lean.NOT_YOURS, self.resemblance.clue, self.diff_clue)

    def never_seen(self) -> Leaning:
        if self.is_near or (self.changes_only_shared_files and self.resemblance.likeness is Likeness.NONE):
            return _leaning(Lean.YOURS, self.diff_clue)
        return _leaning(Lean.UNCLEAR, self.diff_clue)

    # What the rules look at.

    @cached_property
    def site(self) -> FailureSite:
        return self.inputs.locate()

    @cached_property
    def touch(self) -> Touch | None:
        if not self.diff.files:
            return None
        return nearest_file(self.site, self.diff)

    @cached_property
    def resemblance(self) -> Resemblance:
        # With no diff, earlier failures couldn't change the lean. And in an incident, where much of a job
        # fails together, some of its tests will have flaked before whatever the cause is.
        if not self.diff.files or self.record.job.is_incident:
            return Resemblance(Likeness.NONE)
        return self.inputs.find_resemblance()

    @property
    def is_own_code_changed(self) -> bool:
        """True if the change touches the test, a file in its trace, or the file that it is named after.

        For a failure with no test or no trace, a file that its output names counts too.
        """
        if self.touch is None:
            return False
        if self.touch.nearness is Nearness.OUTPUT:
            # Beside its trace, a test's output may hold any amount of logging.
            return not (self.site.has_test and self.site.trace_files)
        return self.touch.nearness <= Nearness.SUBJECT

    @property
    def is_near(self) -> bool:
        """True if the change touches the test's package, or anything nearer."""
        return self.touch is not None and self.touch.nearness <= Nearness.PACKAGE

    @property
    def is_shared(self) -> bool:
        """True if the nearest changed file is one that many tests depend on, such as a lock file."""
        return self.touch is not None and self.touch.nearness in _SHARED

    @property
    def changes_only_shared_files(self) -> bool:
        """True for a change such as an upgrade of a dependency, which could break a test anywhere."""
        if not self.is_shared or not self.diff.is_complete:
            return False
        return all(
            traits_of(file.path).kind not in (FileKind.CODE, FileKind.TEST) for file in self.diff.files
        )

    @cached_property
    def diff_clue(self) -> Clue:
        """What the change touched, as seen from this failure."""
        touch = self.touch
        words = OF_TRACKED_BRANCH if self.record.job.is_tracked else OF_CHANGE
        if touch and self.is_near:
            return Clue(f"{words.near}, {touch.relation}.", touch.path)
        if not self.diff.is_complete:
            return PART_OF_DIFF if touch else NO_DIFF
        if touch is None:
            return _EMPTY_DIFF
        if self.is_shared:
            return Clue(f"{words.shared}, {touch.relation}.", touch.path)
        if touch.nearness is Nearness.OTHER_TEST:
            return Clue(words.only_other_tests)
        if touch.nearness is Nearness.DOCS:
            return Clue(words.only_docs)
        return Clue(words.not_near_test if self.site.knows_test_file else words.no_link)
