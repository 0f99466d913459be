"""Everything that hindsight says about one test: which failures were flakes, and its state."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from analysis.stats.enums import State
from analysis.stats.episodes import FORGET_SECONDS, SHORT_EPISODE, Episode, find_episodes
from analysis.stats.evidence import Evidence, find_evidence
from analysis.stats.flakes import Flake, Progress
from analysis.stats.timeline import FailedTry, Timeline


class Assessment:
    def __init__(self, timeline: Timeline, now: float, earlier: Iterable[Evidence] = ()) -> None:
        """`now` is when the repository's newest job finished."""
        self.timeline, self._now = timeline, now
        self.episodes = find_episodes(timeline)
        self.evidence = find_evidence(timeline, self.episodes, earlier)
        self.evidence_of = {evidence.failure: evidence for evidence in self.evidence}

    @cached_property
    def flakes(self) -> dict[int, Flake]:
        """By fingerprint, the ways of failing that have evidence."""
        ways: defaultdict[int, list[Evidence]] = defaultdict(list)
        for evidence in self.evidence:
            ways[evidence.failure.info.fingerprint].append(evidence)
        return {fingerprint: Flake(self.timeline, found) for fingerprint, found in ways.items()}

    def is_flake(self, failure: FailedTry) -> bool:
        if failure in self.evidence_of:
            return True
        flake = self.flakes.get(failure.info.fingerprint)
        return (
            flake is not None
            and not (failure.job.is_incident or failure.info.is_generic)
            and not any(breakage.covers(failure.job) for breakage in self._breakages)
            and flake.streak(failure).is_plausible
            and not flake.is_over_at(failure.job.commit_time)
        )

    @cached_property
    def progress(self) -> Progress | None:
        """Toward being resolved, over all its ways of flaking. None if it never flaked."""
        return Flake(self.timeline, self.evidence).progress() if self.evidence else None

    @cached_property
    def state(self) -> State:
        if any(episode in self._breakages for episode in self._open_episodes):
            return State.BROKEN
        if self.progress is None:
            return State.HEALTHY
        return State.RESOLVED if self.progress.is_resolved else State.FLAKY

    def state_of(self, fingerprint: int) -> State:
        if self.state is State.BROKEN and any(
            episode.failures[-1].info.fingerprint == fingerprint for episode in self._open_episodes
        ):
            return State.BROKEN
        if fingerprint not in self.flakes:
            return State.HEALTHY
        is_over = self.state is State.RESOLVED or self.flakes[fingerprint].progress().is_resolved
        return State.RESOLVED if is_over else State.FLAKY

    @property
    def state_since(self) -> float | None:
        if self.state is State.BROKEN:
            return min(episode.failures[0].job.finished for episode in self._open_episodes)
        if self.state is State.RESOLVED:
            return Flake(self.timeline, self.evidence).resolved_at()
        return self.evidence[0].at if self.evidence else None

    @property
    def passes_until_change(self) -> int | None:
        """The fewest further passes that could change anything here. None: no number of them."""
        if self._open_episodes:
            return 1
        if self.progress is None or self.progress.is_resolved:
            return None
        every = [self.progress, *(flake.progress() for flake in self.flakes.values())]
        return min(each.needed - each.clean_runs for each in every if not each.is_resolved)

    @cached_property
    def _open_episodes(self) -> list[Episode]:
        return [
            episode
            for episode in self.episodes
            if not episode.ended_by and self._now - episode.failures[-1].job.finished < FORGET_SECONDS
        ]

    @cached_property
    def _breakages(self) -> list[Episode]:
        """Episodes too long for any of its flakes."""

        def is_breakage(episode: Episode) -> bool:
            flake = self.flakes.get(episode.failures[-1].info.fingerprint)
            return not (flake and flake.explains_in_a_row(episode.longest_streak))

        return [each for each in self.episodes if each.longest_streak > SHORT_EPISODE and is_breakage(each)]
