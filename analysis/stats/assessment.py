"""What all of one test's history says about it: which failures were flakes, and its state now."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from analysis.stats.absences import Absence, current_absence
from analysis.stats.base import BranchResults
from analysis.stats.enums import State
from analysis.stats.episodes import FORGET_SECONDS, SHORT_EPISODE, Episode, find_episodes
from analysis.stats.evidence import Evidence, find_evidence
from analysis.stats.flakes import Flake, Progress
from analysis.stats.intermittent import TouchFinder, find_intermittent, know_no_diffs
from analysis.stats.jobs import FOREVER
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, ended_red


class Assessment:
    """Unlike a verdict, an assessment uses hindsight: a later re-run can make a failure a flake."""

    def __init__(
        self,
        timeline: Timeline,
        now: float,
        old_evidence: Iterable[Evidence] = (),
        absences: Iterable[Absence] = (),
        find_touches: TouchFinder = know_no_diffs,
    ) -> None:
        """`now` is when the repository's newest job finished. `find_evidence` explains `old_evidence`."""
        self.timeline = timeline
        self.modes = timeline.modes
        self._now = now
        self._find_touches = find_touches
        self._absence = current_absence(absences)
        self.episodes = find_episodes(timeline)
        self.evidence = find_evidence(timeline, self.episodes, old_evidence)
        self.evidence_of = {evidence.failure: evidence for evidence in self.evidence}

    @cached_property
    def branch_results(self) -> BranchResults:
        return BranchResults(self.timeline)

    @cached_property
    def flakes(self) -> dict[int, Flake]:
        """The failure modes that have evidence, by their numbers."""
        by_mode: defaultdict[int, list[Evidence]] = defaultdict(list)
        for evidence in self.evidence:
            by_mode[self.modes.mode_of(evidence.failure)].append(evidence)
        flakes = {}
        for mode, found in by_mode.items():
            flakes[mode] = Flake(self.timeline, found)
        return flakes

    def flake_of(self, failure: FailedTry) -> Flake | None:
        """Return the flake that the failure matches."""
        return self.flakes.get(self.modes.mode_of(failure))

    @cached_property
    def intermittent(self) -> dict[FailedTry, Evidence]:
        """The failures that only came and went by themselves. They count as flakes, and excuse nothing."""
        unexplained = []
        for episode in self.episodes:
            has_test = episode.failures[0].info.has_test
            if has_test and episode.is_short and not any(map(self._is_known_flake, episode.failures)):
                unexplained.append(episode)
        return {entry.failure: entry for entry in find_intermittent(unexplained, self._find_touches)}

    def is_flake(self, failure: FailedTry) -> bool:
        """True if the failure counts in the test's flake rate."""
        return self._is_known_flake(failure) or failure in self.intermittent

    def _is_known_flake(self, failure: FailedTry) -> bool:
        """True if the failure has evidence, or if one of the test's flakes explains it."""
        if failure in self.evidence_of:
            return True
        flake = self.flake_of(failure)
        if flake is None or failure.job.is_incident or failure.info.is_generic:
            return False
        for breakage in self._breakages:
            if breakage.covers(failure.job):
                return False
        return flake.streak(failure).is_plausible and not flake.is_over_at(failure.job.commit_time)

    @property
    def progress(self) -> Progress | None:
        """How near the test is to being resolved, over all its failure modes. None if it never flaked."""
        if not self.all_flaking.evidence:
            return None
        return self.all_flaking.progress()

    @cached_property
    def state(self) -> State:
        if self._absence:
            return State(self._absence.reason.value)
        for episode in self._open_episodes:
            if self._is_breakage(episode) or self._fails_everywhere(episode):
                return State.BROKEN
        if self.progress is None:
            return State.HEALTHY
        if self.progress.is_resolved:
            return State.RESOLVED
        return State.FLAKY

    def state_of(self, mode: int) -> State:
        """Return the state of one of the test's failure modes."""
        if self.state is State.BROKEN:
            for episode in self._open_episodes:
                if self.modes.mode_of(episode.failures[-1]) == mode:
                    return State.BROKEN
        if mode not in self.flakes:
            return State.HEALTHY
        if self.state is State.RESOLVED or self.flakes[mode].progress().is_resolved:
            return State.RESOLVED
        return State.FLAKY

    @property
    def state_since(self) -> float | None:
        """When the test entered its state. None for a healthy test."""
        if self._absence:
            return self._absence.since
        if self.state is State.BROKEN:
            return min(episode.failures[0].job.finished for episode in self._open_episodes)
        if self.state is State.RESOLVED:
            return self.all_flaking.resolved_at()
        if self.state is State.FLAKY:
            return min(evidence.at for evidence in self.all_flaking.evidence)
        return None

    @property
    def passes_until_change(self) -> int | None:
        """The fewest further passes that could change a state. None if no number of them could."""
        if self._absence:
            return None
        if self._open_episodes:
            return 1
        if self.progress is None or self.progress.is_resolved:
            return None
        fewest = self.progress.needed - self.progress.clean_runs
        for flake in self.flakes.values():
            progress = flake.progress()
            if not progress.is_resolved:
                fewest = min(fewest, progress.needed - progress.clean_runs)
        return fewest

    @cached_property
    def all_flaking(self) -> Flake:
        """All the failures that make the test flaky, taken as one flake. Its evidence may be empty."""
        return Flake(self.timeline, [*self.evidence, *self.intermittent.values()])

    @cached_property
    def _open_episodes(self) -> list[Episode]:
        """The episodes that no pass has ended, and whose last failure is recent."""
        still_open = []
        for episode in self.episodes:
            last_failed = episode.failures[-1].job.finished
            if not episode.ended_by and self._now - last_failed < FORGET_SECONDS:
                still_open.append(episode)
        return still_open

    @cached_property
    def _breakages(self) -> list[Episode]:
        return [episode for episode in self.episodes if self._is_breakage(episode)]

    def _is_breakage(self, episode: Episode) -> bool:
        """True if the episode is too long for a flake to explain."""
        if episode.longest_streak <= SHORT_EPISODE:
            return False
        flake = self.flake_of(episode.failures[-1])
        return flake is None or not flake.explains_in_a_row(episode.longest_streak)

    def _fails_everywhere(self, episode: Episode) -> bool:
        """True if an open episode's newest commit fails in too many variants and changes for a flake.

        A broken branch may get no further commit, because no pull request can pass.
        """
        if not episode.unmended:
            return False
        tip = max(failure.job.commit_time for failure in episode.unmended.values())
        at_tip = [failure for failure in episode.unmended.values() if failure.job.commit_time == tip]
        changes_hit = self._changes_failing_like(at_tip)
        failures = len(at_tip) + len(changes_hit)
        if failures <= SHORT_EPISODE:
            return False

        # A change that mends the test passes too, so a few passes don't show that the branch is sound.
        variants = {failure.job.variant for failure in at_tip}
        passes = self.timeline.clean_runs(variants, (tip, at_tip[0].job.finished), FOREVER, FOREVER)
        if len(passes) >= failures:
            return False
        flake = self.flake_of(at_tip[0])
        if flake is None:
            return True
        return not (flake.streak(at_tip[0]).is_plausible and flake.explains_in_a_row(1 + len(changes_hit)))

    def _changes_failing_like(self, at_tip: list[FailedTry]) -> set[str]:
        """Return the other changes that are based on the commit of these failures, and fail the same way."""
        tip = at_tip[0].job
        modes = {self.modes.mode_of(failure) for failure in at_tip}
        changes = set()
        for failure in self.timeline.failures:
            job = failure.job
            if job.is_tracked or job.branch != tip.branch or job.commit_time < tip.commit_time:
                continue
            if job.is_incident or not ended_red(failure) or failure in self.evidence_of:
                continue
            if self.modes.mode_of(failure) in modes and job.change != tip.change:
                changes.add(job.change)
        return changes
