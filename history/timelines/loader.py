"""Loads tests' histories for `analysis.stats` to judge.

The cost follows a test's failures, not the repository's history. Objects are made for the failures, for the
jobs on their commits, and for the next job after a failure on a tracked branch. All other passes are read
as columns from stored summaries, when a rule asks and only as far back as it asks.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from django.db.models import Max, OuterRef, Q, Subquery
from django.utils import timezone

from analysis.matching import Matches
from analysis.results import Cause
from analysis.stats.absences import Absence
from analysis.stats.assessment import Assessment
from analysis.stats.enums import Proof
from analysis.stats.episodes import passes_that_may_end_episodes
from analysis.stats.evidence import Evidence, find_direct_evidence
from analysis.stats.modes import FailureModes
from analysis.stats.timeline import Timeline
from analysis.stats.tries import FailedTry, FailureInfo
from history import bulk
from history.expressions import Among, Seconds
from history.matching.code import DiffLoader
from history.matching.loading import FailureMatcher
from history.matching.renames import RenameFinder
from history.models import Failure, Fingerprint, Job, Repository, StoredAbsence, Test
from history.packing import IdSet
from history.timelines.job_runs import JobRunLoader
from history.timelines.passes import JobGroup, JobGroupLoader, StoredPasses, groups_of
from history.timelines.summaries import SummaryReader
from history.timelines.touches import find_touches

JOB_FAILURES = 0  # stands in for a test id: the failures that have no test to blame
TESTS_AT_ONCE = 100
_CAUSES = {cause.value: cause for cause in Cause}


class FailureRow(NamedTuple):
    """A failure's row, with that of its evidence."""

    pk: int
    test_id: int | None
    job_id: int
    fingerprint_id: int
    cause: str
    passed_on_retry: bool
    failed_tries: int
    is_flake: bool
    is_first_try: bool
    verdict: str
    lean: str
    proof: str | None
    passed_in_id: int | None
    proven_at: float | None


@dataclass
class TestHistory:
    """A test under all its names, or `JOB_FAILURES`."""

    test_id: int
    assessment: Assessment
    rows: dict[int, FailureRow]  # by failure id
    failures_by_id: dict[int, FailedTry]  # unlike the timeline, also those whose passes are deleted
    matches: Matches


class _Triage(NamedTuple):
    """What people have said of a test, or of a fingerprint's cluster."""

    never_excuse: bool = False
    fix_sha: str = ""


@dataclass
class _Failures:
    """One test's failures, as they are stored and as the rules take them."""

    rows: list[FailureRow] = field(default_factory=list)
    all_tries: list[FailedTry] = field(default_factory=list)
    tries: list[FailedTry] = field(default_factory=list)  # those whose passes are kept
    old_evidence: list[Evidence] = field(default_factory=list)  # of those whose passes retention has deleted
    variants: set[int] = field(default_factory=set)
    fix_shas: dict[int, str] = field(default_factory=dict)  # by failure id, of those that have a named fix


class TimelineLoader:
    """Keeps what it reads, so make a new one when the history may have changed."""

    def __init__(self, repository: Repository, *, summaries_are_fresh: bool = False) -> None:
        """Set `summaries_are_fresh` only straight after `rebuild_pass_summaries`."""
        self.repository = repository
        self.job_runs = JobRunLoader(repository)
        self.diffs = DiffLoader(self.job_runs.runs)
        self.renames = RenameFinder(self.diffs)
        self._groups = JobGroupLoader(self.job_runs)
        self._summaries = SummaryReader(repository, self.job_runs.runs, summaries_are_fresh)

    def histories(self, test_ids: Iterable[int]) -> Iterator[TestHistory]:
        """Yield each test's history. An old name's id gives the test that it was joined to."""
        present_ids = set(map(self.canonical, test_ids))
        for batch in bulk.batches(sorted(present_ids), TESTS_AT_ONCE):
            failures = self._read_failures(batch)
            absences = StoredAbsence.objects.filter(Among("test", batch)).by_test()
            timelines = self._timelines(failures, absences)
            # Failures that have no test are too many and too unlike to compare. Their fingerprints decide.
            tries = {test_id: failures[test_id].all_tries for test_id in batch if test_id != JOB_FAILURES}
            matcher = FailureMatcher(self.diffs, tries, self._all_ids_of(batch))
            for test_id in batch:
                yield self._history(test_id, timelines.pop(test_id), failures[test_id], absences, matcher)

    def history_as_renamed(self, test_id: int, old_ids: list[int]) -> TestHistory:
        """Return the history that a test would have if it were joined with its old names.

        It goes by the first of those, so that what people have said of that test holds.
        """
        main_id = self.canonical(old_ids[0])
        joined = dict(self.joined)
        for present_id in {test_id, *map(self.canonical, old_ids)} - {main_id}:
            joined |= dict.fromkeys(self.names_of(present_id), main_id)
        loader = copy(self)
        loader.joined = joined
        loader._old_names = _names_by_present_id(joined)
        return next(loader.histories([main_id]))

    def canonical(self, test_id: int | None) -> int:
        """Return the id of the test under its present name."""
        if not test_id:
            return JOB_FAILURES
        return self.joined.get(test_id, test_id)

    def names_of(self, test_id: int) -> list[int]:
        """Return a test's id, and those of its old names."""
        return [test_id, *self._old_names.get(test_id, [])]

    @cached_property
    def joined(self) -> dict[int, int]:
        """For each renamed test's old id, its present one."""
        return Test.objects.joined_in(self.repository)

    @cached_property
    def now(self) -> float:
        """When the repository's newest job finished."""
        # Asked variant by variant, the database finds it in an index.
        newest = Job.objects.filter(variant=OuterRef("pk")).order_by("-finished_at").values("finished_at")
        finished_at = self.repository.variants.aggregate(at=Max(Subquery(newest[:1])))["at"]
        return (finished_at or timezone.now()).timestamp()

    @cached_property
    def _old_names(self) -> dict[int, list[int]]:
        return _names_by_present_id(self.joined)

    @cached_property
    def _known_tests(self) -> dict[int, IdSet]:
        return self.repository.variants.known_tests()

    def _ids_of(self, test_id: int) -> list[int]:
        if test_id == JOB_FAILURES:
            return []
        return self.names_of(test_id)

    def _history(
        self,
        test_id: int,
        timeline: Timeline,
        failures: _Failures,
        absences: dict[int, list[Absence]],
        matcher: FailureMatcher,
    ) -> TestHistory:
        matches = Matches()
        if matcher.is_needed(test_id):
            matches = matcher.match(test_id, failures.old_evidence + find_direct_evidence(timeline))
            timeline.modes = FailureModes(matches.memberships)
            self._share_named_fixes(failures, timeline.modes)
        assessment = Assessment(
            timeline,
            self.now,
            failures.old_evidence,
            absences.get(test_id, []),
            partial(find_touches, self.repository),
        )
        rows = {row.pk: row for row in failures.rows}
        failures_by_id = {failure.info.id: failure for failure in failures.all_tries}
        return TestHistory(test_id, assessment, rows, failures_by_id, matches)

    def _share_named_fixes(self, failures: _Failures, modes: FailureModes) -> None:
        """A fix that is named on one cluster holds for the failures in other clusters that match its own."""
        shas_by_mode = defaultdict(set)
        for failure in failures.all_tries:
            if failure.info.id in failures.fix_shas:
                shas_by_mode[modes.mode_of(failure)].add(failures.fix_shas[failure.info.id])
        for failure in failures.all_tries:
            shas = shas_by_mode.get(modes.mode_of(failure))
            if shas:
                # Each branch gets a fix at its own time, or never.
                fix_times = self.job_runs.runs.commit_times(failure.job.branch, list(shas))
                failure.info.fixed_at = max(fix_times.values(), default=None)

    def _timelines(
        self, failures: dict[int, _Failures], absences: dict[int, list[Absence]]
    ) -> dict[int, Timeline]:
        """Return each test's timeline. The jobs that they will need are read for all the tests at once."""
        failed_jobs = []
        for own in failures.values():
            failed_jobs += [failure.job for failure in own.tries]
        self._groups.find_attempts_on_commits(failed_jobs)
        same_commits = {}
        for test_id, own in failures.items():
            same_commits[test_id] = self._groups.on_same_commits(own.tries, own.variants)
        self._groups.load(set().union(*same_commits.values()))

        known_in = self._variants_that_run(list(failures))
        timelines = {}
        after_failures: set[JobGroup] = set()
        for test_id, own in failures.items():
            store = StoredPasses(
                self._ids_of(test_id),
                known_in[test_id],
                own.variants,
                self.now,
                self._summaries,
                self._groups,
                absences.get(test_id, []),
            )
            passes = store.load_groups(same_commits[test_id])
            timelines[test_id] = Timeline(own.tries, passes, store, self.job_runs.runs.reverts)
            after_failures |= groups_of(passes_that_may_end_episodes(timelines[test_id]))
        self._groups.load(after_failures)
        return timelines

    def _variants_that_run(self, test_ids: list[int]) -> defaultdict[int, set[int]]:
        all_ids = self._all_ids_of(test_ids)
        variants = defaultdict(set)
        for variant, known_tests in self._known_tests.items():
            for index in known_tests.holds(all_ids).nonzero()[0].tolist():
                variants[self.canonical(all_ids[index])].add(variant)
        return variants

    def _all_ids_of(self, test_ids: list[int]) -> list[int]:
        all_ids = []
        for test_id in test_ids:
            all_ids += self._ids_of(test_id)
        return all_ids

    def _read_failures(self, test_ids: list[int]) -> dict[int, _Failures]:
        of_these_tests = Q(Among("test", self._all_ids_of(test_ids)))
        if JOB_FAILURES in test_ids:
            of_these_tests |= Q(test=None, repository=self.repository)
        stored = Failure.objects.counted().filter(of_these_tests)
        own_columns = FailureRow._fields[:-3]  # the last three are its evidence's
        values = stored.values_list(
            *own_columns, "evidence__proof", "evidence__passed_in", Seconds("evidence__at")
        )
        rows = list(map(FailureRow._make, values))
        self.job_runs.load({row.job_id for row in rows})
        generic, cluster_triage = _read_fingerprints({row.fingerprint_id for row in rows})
        test_triage = _read_triage(test_ids)

        failures = {test_id: _Failures() for test_id in test_ids}
        for row in rows:
            test_id = self.canonical(row.test_id)
            own = failures[test_id]
            own.rows.append(row)
            job = self.job_runs.by_job.get(row.job_id)
            if job is None:
                continue  # it was dismissed while we were reading, which left a pending update
            own.variants.add(job.variant)
            of_test = test_triage[test_id]
            of_cluster = cluster_triage[row.fingerprint_id]
            fix_sha = of_cluster.fix_sha or of_test.fix_sha
            if fix_sha:
                own.fix_shas[row.pk] = fix_sha
            info = FailureInfo(
                id=row.pk,
                fingerprint=row.fingerprint_id,
                cause=_CAUSES[row.cause],
                is_generic=row.fingerprint_id in generic,
                passed_on_retry=row.passed_on_retry,
                failed_tries=row.failed_tries,
                never_excuse=of_test.never_excuse or of_cluster.never_excuse,
                fixed_at=self.job_runs.runs.commit_time(job.branch, fix_sha),
                has_test=row.test_id is not None,
            )
            failure = FailedTry(job, info)
            own.all_tries.append(failure)
            if row.job_id not in self.job_runs.pruned:
                own.tries.append(failure)
            elif row.proof and row.proven_at:
                own.old_evidence.append(Evidence(failure, Proof(row.proof), row.proven_at))
        return failures


def _names_by_present_id(joined: dict[int, int]) -> dict[int, list[int]]:
    old_names = defaultdict(list)
    for old_id, present_id in joined.items():
        old_names[present_id].append(old_id)
    return old_names


def _read_triage(test_ids: list[int]) -> defaultdict[int, _Triage]:
    triage = defaultdict[int, _Triage](_Triage)
    tests = Test.objects.filter(Among("pk", test_ids))
    for pk, never_excuse, fix_sha in tests.values_list("pk", "never_excuse", "fix_sha"):
        triage[pk] = _Triage(never_excuse, fix_sha)
    return triage


def _read_fingerprints(fingerprint_ids: set[int]) -> tuple[set[int], defaultdict[int, _Triage]]:
    """Return those of the fingerprints that are generic, and what people have said of each one's cluster."""
    generic = set()
    triage = defaultdict[int, _Triage](_Triage)
    fingerprints = Fingerprint.objects.filter(Among("pk", fingerprint_ids))
    for pk, is_generic, never_excuse, cluster_fix_sha, own_fix_sha in fingerprints.values_list(
        "pk", "is_generic", "cluster__never_excuse", "cluster__fix_sha", "fix_sha"
    ):
        if is_generic:
            generic.add(pk)
        triage[pk] = _Triage(never_excuse, cluster_fix_sha or own_fix_sha)
    return generic, triage
