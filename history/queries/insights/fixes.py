"""Did the fix hold?"""

from collections.abc import Collection, Iterable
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
    new_ways: tuple[Fingerprint, ...]  # first seen once an old flake was fixed, which has stayed away

    @property
    def is_resolved(self) -> bool:
        return self.clean_runs >= self.needed

    @property
    def sentence(self) -> str:
        if self.is_resolved:
            said = (
                f"It has stayed away for {count(self.clean_runs, 'clean run')}; {self.needed:,} were needed."
            )
        else:
            start = self.fix_sha[:7] if self.fix_sha and not self.came_back else "it last flaked"
            said = f"{self.clean_runs:,} of the {self.needed:,} clean runs needed, since {start}."
        if self.came_back:
            said = f"The fix in {self.fix_sha[:7]} did not hold. {said}"
        if self.new_ways:
            said += " The old failure stayed away, and the one seen since is new."
        return said


def find_fix(
    assessments: Iterable[Assessment], fingerprints: Collection[int] | None, fix_sha: str
) -> Fix | None:
    """None if none of the tests has flaked in these ways."""
    flakes, new_ways = [], set()
    for assessment in assessments:
        ways = {
            pk: way for pk, way in assessment.flakes.items() if fingerprints is None or pk in fingerprints
        }
        new = {pk for way in ways.values() for pk in _newer_than(way)} - set(fingerprints or ())
        # A named fix is about the ways that it came after, and a new flake doesn't undo it.
        fixed = {pk for pk, way in ways.items() if way.fixed_at is not None}
        aside = new if fixed and set(ways) - new <= fixed else set()
        evidence = [
            each for each in assessment.evidence if each.failure.info.fingerprint in set(ways) - aside
        ]
        if evidence:
            flakes.append(Flake(assessment.timeline, evidence))
            new_ways |= new
    if not flakes:
        return None
    # Several tests together flake at least as often as the worst of them, and any one restarts the count.
    each_test = [flake.progress() for flake in flakes]
    faults = [(each.failure.info, each.failure.job) for flake in flakes for each in flake.evidence]
    return Fix(
        clean_runs=min(each.clean_runs for each in each_test),
        needed=min(each.needed for each in each_test),
        fix_sha=fix_sha,
        came_back=bool(fix_sha)
        and any(info.fixed_at is not None and job.commit_time >= info.fixed_at for info, job in faults),
        new_ways=tuple(Fingerprint.objects.filter(pk__in=new_ways).select_related("cluster").order_by("pk")),
    )


def _newer_than(old: Flake) -> set[int]:
    """The fingerprints that first came on code where this flake was over."""
    firsts = {failure.info.fingerprint: failure for failure in reversed(old.timeline.failures)}
    return {
        fingerprint
        for fingerprint, failure in firsts.items()
        if not failure.job.is_incident and old.is_over_at(failure.job.commit_time)
    }
