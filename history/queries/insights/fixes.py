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
        flake_by_fingerprint = {}
        new_fingerprints: set[int] = set()
        for fingerprint, flake in assessment.flakes.items():
            if fingerprints is None or fingerprint in fingerprints:
                flake_by_fingerprint[fingerprint] = flake
                new_fingerprints |= _fingerprints_first_seen_after(flake)
        if fingerprints:
            new_fingerprints -= fingerprints

        counted = _fingerprints_that_count(flake_by_fingerprint, new_fingerprints)
        evidence = [item for item in assessment.evidence if item.failure.info.fingerprint in counted]
        if evidence:
            flakes.append(Flake(assessment.timeline, evidence))
            all_new_fingerprints |= new_fingerprints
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


def _fingerprints_that_count(flake_by_fingerprint: dict[int, Flake], new_fingerprints: set[int]) -> set[int]:
    """Return the fingerprints whose flakes restart the count of clean runs.

    A named fix is about the flakes that came before it. While it holds for them all, a new one is left out.
    """
    fixed = set()
    for fingerprint, flake in flake_by_fingerprint.items():
        if flake.fixed_at is not None:
            fixed.add(fingerprint)
    old_fingerprints = set(flake_by_fingerprint) - new_fingerprints
    if fixed and old_fingerprints <= fixed:
        return old_fingerprints
    return set(flake_by_fingerprint)


def _fingerprints_first_seen_after(flake: Flake) -> set[int]:
    """Return the fingerprints whose first failure was on a commit where this flake was over."""
    seen = set()
    later = set()
    for failure in flake.timeline.failures:
        fingerprint = failure.info.fingerprint
        if fingerprint in seen:
            continue
        seen.add(fingerprint)
        if not failure.job.is_incident and flake.is_over_at(failure.job.commit_time):
            later.add(fingerprint)
    return later


def _flaked_after_its_fix(flake: Flake) -> bool:
    for evidence in flake.evidence:
        fixed_at = evidence.failure.info.fixed_at
        if fixed_at is not None and evidence.failure.job.commit_time >= fixed_at:
            return True
    return False
