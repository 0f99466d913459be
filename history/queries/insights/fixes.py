"""How near a flake is to being resolved, and whether a named fix has held."""

from dataclasses import dataclass

from analysis.stats.flakes import Flake
from analysis.wording import count
from history.expressions import Among
from history.models import Cluster, Fingerprint, Test
from history.queries.insights.subject import SubjectHistory


@dataclass(frozen=True)
class Fix:
    clean_runs: int
    needed: int
    fix_sha: str  # the commit that a person named, on the test or on its cluster; or empty
    counts_from_fix: bool  # False if the clean runs are counted from the last flake
    came_back: bool  # it has flaked the same way since that commit
    flaked_in_unmerged_work: bool  # since that commit, which doesn't show that it came back
    new_ways: tuple[Fingerprint, ...]  # first seen after an old flake was over, which has stayed away
    tests: int  # that have flaked this way, and whose clean runs were counted

    @property
    def is_resolved(self) -> bool:
        return self.clean_runs >= self.needed

    @property
    def sentence(self) -> str:
        fix = self.fix_sha[:7]
        sentences = []
        if self.came_back:
            sentences.append(f"The fix in {fix} did not hold.")
        if self.is_resolved:
            clean_runs = count(self.clean_runs, "clean run")
            sentences.append(f"It has stayed away for {clean_runs}; {self.needed:,} were needed.")
        else:
            start = fix if self.counts_from_fix else "its last proven flake"
            sentences.append(f"{self.clean_runs:,} of the {self.needed:,} clean runs needed, since {start}.")
            if fix and not self.counts_from_fix and not self.came_back:
                sentences.append(f"The fix in {fix} isn't known to cover all of its flakes.")
        if self.flaked_in_unmerged_work and not self.came_back:
            sentences.append("It has since flaked only in unmerged work, which may lack or undo the fix.")
        if self.new_ways:
            sentences.append("What has failed since is a new error.")
        return " ".join(sentences)


def find_fix(history: SubjectHistory) -> Fix | None:
    """Return the progress of the subject's flakes, or None if no test ever flaked this way."""
    fingerprints = history.fingerprints
    flake_by_test = {}
    all_new_fingerprints: set[int] = set()
    for test_id, assessment in history.assessments_with_latest_flake().items():
        flake_by_mode = {}
        new_modes: dict[int, int] = {}  # the first fingerprint of each
        for mode, flake in assessment.flakes.items():
            if fingerprints is None or flake.fingerprints & fingerprints:
                flake_by_mode[mode] = flake
                new_modes |= _modes_first_seen_after(flake, ignoring=fingerprints or set())

        counted = _modes_that_count(flake_by_mode, set(new_modes))
        evidence = [item for item in assessment.evidence if assessment.modes.mode_of(item.failure) in counted]
        if evidence:
            flake_by_test[test_id] = Flake(assessment.timeline, evidence)
            all_new_fingerprints.update(new_modes.values())
    if not flake_by_test:
        return None

    # Several tests together flake at least as often as the worst of them, and any one restarts the count.
    flakes = list(flake_by_test.values())
    latest = min(flakes, key=lambda flake: flake.progress().clean_runs)
    failed_fix_times = [_time_of_failed_fix(flake) for flake in flakes]
    failed_fix_at = max(filter(None, failed_fix_times), default=None)
    fix_sha = _named_fix_at(failed_fix_at or latest.fixed_at, history, flake_by_test)
    new_ways = Fingerprint.objects.filter(pk__in=all_new_fingerprints).select_related("cluster")
    return Fix(
        clean_runs=latest.progress().clean_runs,
        needed=min(flake.progress().needed for flake in flakes),
        fix_sha=fix_sha or history.subject.fix_sha,
        counts_from_fix=bool(fix_sha) and failed_fix_at is None,
        came_back=bool(fix_sha) and failed_fix_at is not None,
        flaked_in_unmerged_work=any(flake.fix_check.inconclusive for flake in flakes),
        new_ways=tuple(new_ways.order_by("pk")),
        tests=len(flakes),
    )


def _named_fix_at(commit_time: float | None, history: SubjectHistory, flake_by_test: dict[int, Flake]) -> str:
    """Return the named fix that has this commit time. It may be named on a test or on a cluster."""
    if commit_time is None:
        return ""
    branches = set()
    fingerprint_ids = set()
    for flake in flake_by_test.values():
        for failure in flake.timeline.failures:
            branches.add(failure.job.branch)
            fingerprint_ids.add(failure.info.fingerprint)
        for evidence in flake.evidence:  # it outlives retention
            branches.add(evidence.failure.job.branch)
            fingerprint_ids.add(evidence.failure.info.fingerprint)

    fingerprints = Fingerprint.objects.filter(Among("pk", fingerprint_ids))
    clusters = Cluster.objects.filter(Among("fingerprints__id", fingerprint_ids))
    tests = Test.objects.filter(pk__in=flake_by_test)
    for subjects in (fingerprints, clusters, tests):
        for sha in subjects.exclude(fix_sha="").values_list("fix_sha", flat=True).distinct():
            for branch in branches:
                if history.loader.job_runs.runs.commit_time(branch, sha) == commit_time:
                    return sha
    return ""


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


def _time_of_failed_fix(flake: Flake) -> float | None:
    """Return the commit time of a named fix that didn't hold, if there is one."""
    disproving = flake.fix_check.disproving
    return disproving[0].failure.info.fixed_at if disproving else None
