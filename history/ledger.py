"""Loads history into the timelines that `analysis.stats` judges. No report is opened: jobs have rosters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from django.db.models import Max, Q

from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.evidence import Evidence as Found
from analysis.stats.timeline import Basis, Fail, Fault, Pass, Timeline
from analysis.stats.words import Proof
from history import bulk
from history.models import Failure, Job, Repository, Roster, Test
from history.packing import IdSet
from history.sites import Sites

JOB_FAILURES = 0  # stands in for a test id: the failures that have no test to blame
_UNNAMED = {Job.Coverage.OTHERS_PASSED: Basis.IMPLIED, Job.Coverage.OTHERS_ASSUMED: Basis.ASSUMED}
_NOTHING = IdSet.of([])


@dataclass
class Subject:
    """A test under all its names, or `JOB_FAILURES`."""

    test_id: int
    assessment: Assessment
    rows: dict[int, Any]  # the stored row of each failure, by its id


@dataclass
class _Group:
    """Jobs that say the same about every test."""

    variant: int
    ran: IdSet
    skipped: IdSet
    unnamed: Basis | None
    named_passes: list[Pass] = field(default_factory=list)

    @cached_property
    def unnamed_passes(self) -> list[Pass]:
        return [Pass(each.site, self.unnamed) for each in self.named_passes] if self.unnamed else []


class Ledger:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.sites = Sites(repository)
        self._known = {
            pk: IdSet.unpack(ids) for pk, ids in repository.variants.values_list("pk", "known_tests")
        }
        self._groups: dict[int, list[_Group]] = {}  # by variant, loaded on first use

    def subject(self, test_id: int) -> Subject:
        return next(self.subjects([test_id]))

    def subjects(self, test_ids: Iterable[int]) -> Iterator[Subject]:
        """An old name's id gives the test that it was joined to."""
        for batch in bulk.batches(sorted({self.canonical(test_id) for test_id in test_ids}), 100):
            rows: defaultdict[int, list[Any]] = defaultdict(list)
            for row in self._failure_rows(batch):
                rows[self.canonical(row.test_id)].append(row)
            tests = Test.objects.filter(pk__in=batch).values_list("pk", "never_excuse", "fix_sha")
            triage = {pk: (never_excuse, fix_sha) for pk, never_excuse, fix_sha in tests}
            for test_id in batch:
                yield self._assess(test_id, rows[test_id], *triage.get(test_id, (False, "")))

    def canonical(self, test_id: int | None) -> int:
        return self.joined.get(test_id, test_id) if test_id else JOB_FAILURES

    @cached_property
    def joined(self) -> dict[int, int]:
        return Test.objects.joined_in(self.repository)

    def names_of(self, test_id: int) -> list[int]:
        return [test_id, *(old for old, new in self.joined.items() if new == test_id)]

    @cached_property
    def now(self) -> float:
        newest = Job.objects.filter(variant__in=list(self._known)).aggregate(at=Max("finished_at"))["at"]
        return (newest or datetime.now(UTC)).timestamp()

    def _failure_rows(self, test_ids: list[int]) -> Iterable[Any]:
        about = Q(test__in=[name for test_id in test_ids for name in self.names_of(test_id)])
        if JOB_FAILURES in test_ids:
            about |= Q(test=None, repository=self.repository)
        return (
            Failure.objects.counted()
            .filter(about)
            .values_list(
                *("pk", "test_id", "job_id", "job__variant_id", "fingerprint_id", "cause"),
                *("passed_on_retry", "failed_tries", "is_flake", "is_first_try", "verdict", "grounds"),
                *("evidence__proof", "evidence__at", "evidence__passed_in_id"),
                named=True,
            )
        )

    @cached_property
    def _fingerprints(self) -> dict[int, tuple[bool, bool, str]]:
        """Those that are out of the ordinary: generic, never to be excused, or with a named fix."""
        unusual = Q(is_generic=True) | Q(cluster__never_excuse=True) | ~Q(cluster__fix_sha="")
        rows = self.repository.fingerprints.filter(unusual).values_list(
            "pk", "is_generic", "cluster__never_excuse", "cluster__fix_sha"
        )
        return {pk: (is_generic, never_excuse, fix_sha) for pk, is_generic, never_excuse, fix_sha in rows}

    def _assess(self, test_id: int, rows: list[Any], never_excuse: bool, fix_sha: str) -> Subject:
        names = self.names_of(test_id)
        variants = {row.job__variant_id for row in rows}
        if test_id != JOB_FAILURES:
            variants |= {pk for pk, known in self._known.items() if known.holds(names).any()}
        self._load(variants)
        fails, earlier = [], []
        for row in rows:
            if not (site := self.sites.by_job.get(row.job_id)):
                continue  # it came in while we were reading, and brought its own stale mark
            is_generic, cluster_never, cluster_fix = self._fingerprints.get(
                row.fingerprint_id, (False, False, "")
            )
            fault = Fault(
                row.pk,
                row.fingerprint_id,
                Cause(row.cause),
                is_generic,
                row.passed_on_retry,
                row.failed_tries,
                never_excuse or cluster_never,
                self.sites.position_of_fix(cluster_fix or fix_sha, site.branch),
            )
            if row.job_id not in self.sites.pruned:
                fails.append(Fail(site, fault))
            elif row.evidence__at:
                earlier.append(
                    Found(Fail(site, fault), Proof(row.evidence__proof), row.evidence__at.timestamp())
                )
        failed_in = {fail.site for fail in fails}
        passes = (each for each in self._passes(test_id, names, variants) if each.site not in failed_in)
        timeline = Timeline(passes, fails, self.sites.reverts)
        return Subject(test_id, Assessment(timeline, self.now, earlier), {row.pk: row for row in rows})

    def _passes(self, test_id: int, names: list[int], variants: Collection[int]) -> Iterator[Pass]:
        for variant in variants:
            is_known = self._known.get(variant, _NOTHING).holds(names).any()
            for group in self._groups[variant]:
                if test_id == JOB_FAILURES:
                    yield from (
                        each for each in group.named_passes if each.site.job in self.sites.finished_well
                    )
                elif group.ran.holds(names).any():
                    yield from group.named_passes
                elif is_known and group.unnamed and not group.skipped.holds(names).any():
                    yield from group.unnamed_passes

    def _load(self, variants: Collection[int]) -> None:
        missing = [variant for variant in variants if variant not in self._groups]
        if not missing:
            return
        jobs = self.sites.load(missing)
        rosters = {
            pk: (IdSet.unpack(ran), IdSet.unpack(skipped))
            for batch in bulk.batches({job.roster_id for job in jobs})
            for pk, ran, skipped in Roster.objects.filter(pk__in=batch).values_list("pk", "ran", "skipped")
        }
        groups: dict[tuple[int, int | None, int], _Group] = {}
        for job in jobs:
            key = job.variant_id, job.roster_id, job.coverage
            if key not in groups:
                ran, skipped = rosters.get(job.roster_id, (_NOTHING, _NOTHING))
                groups[key] = _Group(job.variant_id, ran, skipped, _UNNAMED.get(job.coverage))
            groups[key].named_passes.append(Pass(self.sites.by_job[job.pk]))
        self._groups |= {variant: [] for variant in missing}
        for group in groups.values():
            self._groups[group.variant].append(group)
