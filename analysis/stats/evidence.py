"""Which failures are known to be flakes, and from when we could have known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from analysis.stats.course import FOREVER, Site
from analysis.stats.episodes import Episode
from analysis.stats.timeline import Basis, Fail, Pass, Timeline
from analysis.stats.words import Proof

# One or two short episodes may be breakages that the next commit mended.
EPISODES_TO_INFER = 3


@dataclass(frozen=True, slots=True)
class Evidence:
    fail: Fail
    proof: Proof
    at: float
    passed_in: Site | None = None


def find_evidence(
    timeline: Timeline, episodes: Sequence[Episode], earlier: Iterable[Evidence] = ()
) -> list[Evidence]:
    """The first evidence for each failure, oldest first. `earlier` is what outlived its passes."""
    proven = [*earlier, *filter(None, (_proof(timeline, fail) for fail in timeline.fails))]
    first: dict[Fail, Evidence] = {}
    for evidence in sorted([*proven, *_inferred(episodes, proven)], key=lambda each: each.at):
        first.setdefault(evidence.fail, evidence)
    return list(first.values())


def _proof(timeline: Timeline, fail: Fail) -> Evidence | None:
    site = fail.site
    if site.is_incident:
        return None
    if fail.fault.passed_on_retry:
        return Evidence(fail, Proof.RETRY, site.finished, site)
    for passed in _passes_on_same_code(timeline, fail):
        # A pass before the failure won't do: the world may have changed for good in between.
        if passed.run == site.run and passed.attempt > site.attempt:
            return Evidence(fail, Proof.ATTEMPT, max(passed.finished, site.finished), passed)
        if passed.run != site.run and passed.finished > site.finished:
            return Evidence(fail, Proof.COMMIT, passed.finished, passed)
    return None


def _passes_on_same_code(timeline: Timeline, fail: Fail) -> Iterator[Site]:
    failed = fail.site
    for each in timeline.on_same_code(fail):
        site = each.site
        if (
            isinstance(each, Pass)
            and site.variant == failed.variant
            and site.is_matched
            and (
                each.basis is Basis.NAMED
                or (each.basis is Basis.IMPLIED and site.job_name == failed.job_name)
            )
            # Two runs of one pull request head may have been merged into different bases.
            and (site.run == failed.run or (site.is_tracked and failed.is_tracked))
            and (site.tested_sha == failed.tested_sha or not (site.tested_sha and failed.tested_sha))
        ):
            yield site


def _inferred(episodes: Sequence[Episode], proven: list[Evidence]) -> Iterator[Evidence]:
    """A short episode is evidence once its fingerprint has had enough of them, or has been proven."""
    known_since: defaultdict[int, float] = defaultdict(lambda: FOREVER)
    for evidence in proven:
        if not evidence.fail.site.is_fork:
            fingerprint = evidence.fail.fault.fingerprint
            known_since[fingerprint] = min(known_since[fingerprint], evidence.at)

    came_and_went = [
        (fail, episode.ended_by)
        for episode in episodes
        if episode.is_short and episode.ended_by
        for fail in episode.fails
        if not fail.fault.is_generic
    ]
    # By branch, since one breakage and its backports would otherwise be three episodes.
    endings: defaultdict[tuple[int, str], set[float]] = defaultdict(set)
    for fail, ending in came_and_went:
        endings[fail.fault.fingerprint, ending.branch].add(ending.finished)
    for (fingerprint, _), times in endings.items():
        if len(times) >= EPISODES_TO_INFER:
            known_since[fingerprint] = min(known_since[fingerprint], sorted(times)[EPISODES_TO_INFER - 1])

    for fail, ending in came_and_went:
        if (since := known_since[fail.fault.fingerprint]) < FOREVER:
            yield Evidence(fail, Proof.EPISODES, max(since, ending.finished), ending)
