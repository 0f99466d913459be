"""How near a flake is to being resolved, and whether a named fix has held."""

from collections.abc import Iterable
from dataclasses import dataclass

from analysis.stats.assessment import Assessment
from analysis.stats.flakes import Flake
from analysis.wording import count
from history.models import Fingerprint


@dataclass(frozen=True)
class Fix:
    clean_runs: int
    needed: int
    fix_sha: str  # the commit that a person named, or empty
    came_back: bool  # it has flaked the same way since that commit
    new_ways: tuple[Fingerprint, ...]  # first seen after an old flake was over, which has stayed away

    @property
    def is_resolved(self) -> bool:
        return self.clean_runs >= self.needed

    @property
    def sentence(self) -> str:
        sentences = []
        if self.came_back:
            sentences.append(f"The fix in {self.fix_sha[:7]} did not hold.")
        if self.is_resolved:
            clean_runs = count(self.clean_runs, "clean run")
            sentences.append(f"It has stayed away for {clean_runs}; {self.needed:,} were needed.")
        else:
            start = "it last flaked"
            if self.fix_sha and not self.came_back:
                start = self.fix_sha[:7]
            sentences.append(f"{self.clean_runs:,} of the {self.needed:,} clean runs needed, since {start}.")
        if self.new_ways:
            sentences.append("The old failure stayed away, and the one seen since is new.")
        return " ".join(sentences)


def find_fix(assessments: Iterable[Assessment], fingerprints: set[int] | None, fix_sha: str) -> Fix | None:
    """Return the progress of the tests' flakes that have these fingerprints, or any if that is None.

    Returns None if there is no such flake.
    """
    flakes = []
    all_new_fingerprints: set[int] = set()
    for assessment in assessments:
        flake_by_mode = {}
        new_modes: dict[int, int] = {}  # the first fingerprint of each
        for mode, flake in assessment.flakes.items():
            if fingerprints is None or flake.fingerprints & fingerprints:
                flake_by_mode[mode] = flake
                new_modes |= _modes_first_seen_after(flake, ignoring=fingerprints or set())

        counted = _modes_that_count(flake_by_mode, set(new_modes))
        evidence = [item for item in assessment.evidence if assessment.modes.mode_of(item.failure) in counted]
        if evidence:
            flakes.append(Flake(assessment.timeline, evidence))
            all_new_fingerprints.update(new_modes.values())
    if not flakes:
        return None

    # Several tests together flake at least as often as the worst of them, and any one restarts the count.
    progress_by_test = [flake.progress() for flake in flakes]
    new_ways = Fingerprint.objects.filter(pk__in=all_new_fingerprints).select_related("cluster")
    return Fix(
        clean_runs=min(progress.clean_runs for progress in progress_by_test),
        needed=min(progress.needed for progress in progress_by_test),
        fix_sha=fix_sha,
        came_back=bool(fix_sha) and any(map(_flaked_after_its_fix, flakes)),
        new_ways=tuple(new_ways.order_by("pk")),
    )


def _modes_that_count(flake_by_mode: dict[int, Flake], new_modes: set[int]) -> set[int]:
    """Return the failure modes whose flakes restart the count of clean runs.

    A named fix is about the flakes that came before it. While it holds for them all, a new one is left out.
    """
    fixed = set()
    for mode, flake in flake_by_mode.items():
        if flake.fixed_at is not None:
            fixed.add(mode)
    old_modes = set(flake_by_mode) - new_modes
    if fixed and old_modes <= fixed:
        return old_modes
    return set(flake_by_mode)


def _modes_first_seen_after(flake: Flake, ignoring: set[int]) -> dict[int, int]:
    """Return the modes that first failed on a commit where this flake was over, each with that fingerprint.

    Those whose first fingerprint is in `ignoring` are left out.
    """
    seen = set()
    later = {}
    for failure in flake.timeline.failures:
        mode = flake.timeline.modes.mode_of(failure)
        if mode in seen:
            continue
        seen.add(mode)
        if failure.job.is_incident or failure.info.fingerprint in ignoring:
            continue
        if flake.is_over_at(failure.job.commit_time):
            later[mode] = failure.info.fingerprint
    return later


def _flaked_after_its_fix(flake: Flake) -> bool:
    for evidence in flake.evidence:
        fixed_at = evidence.failure.info.fixed_at
        if fixed_at is not None and evidence.failure.job.commit_time >= fixed_at:
            return True
    return False
