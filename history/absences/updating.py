"""Decides whose absences may have changed, works those out afresh, and stores them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, date, datetime, time

from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone

from analysis.diffs.edited_tests import subjects_of
from analysis.results import TestName
from analysis.stats.absences import Absence, Happening, Reason, absences_from_diffs
from analysis.stats.jobs import FOREVER
from history import bulk
from history.absences.edits import EditReader
from history.absences.named_runs import NamedRuns
from history.executed_tests import first_and_last_day
from history.expressions import Among
from history.models import (
    Failure,
    Job,
    PendingUpdate,
    Repository,
    Run,
    StoredAbsence,
    Test,
    TestEdit,
    TestSet,
)
from history.packing import IdSet


def update_absences(
    repository: Repository,
    run_ids: Collection[int],
    since: datetime | None,
    *,
    failed_ids: set[int],
    triaged_ids: set[int],
) -> None:
    """Bring absences up to date. A test whose absences change is then due to be reassessed.

    Call it straight after `rebuild_pass_summaries`. `run_ids` have changed, and so may anything from `since`
    on. `failed_ids` are the tests that failed in what has changed. `triaged_ids` are always looked at.
    """
    named_runs = NamedRuns(repository)
    candidates = set(triaged_ids)
    if since:
        # When a test was added matters from its first failure, and only older runs can tell us more of that.
        is_first = Q(first_failure=None) | Q(first_failure__at__gte=since)
        candidates.update(Test.objects.filter(Among("pk", failed_ids), is_first).values_list("pk", flat=True))
        candidates |= _tests_with_new_edits(repository, run_ids, since)
        candidates |= _tests_that_stopped_or_returned(repository, named_runs, run_ids, since)
    if not candidates:
        return

    joined = Test.objects.joined_in(repository)
    current_ids = {joined.get(test_id, test_id) for test_id in candidates}
    for batch in bulk.batches(sorted(current_ids)):
        finder = _AbsenceFinder(repository, named_runs, batch, since)
        _store(repository, finder.find_all(), finder.stored)


def update_all_absences(repository: Repository) -> None:
    run_ids = list(repository.runs.filter(is_tracked=True).values_list("pk", flat=True))
    since = repository.runs.aggregate(first=Min("created_at"))["first"]
    test_ids = set(repository.failures.exclude(test=None).values_list("test", flat=True).distinct())
    test_ids.update(repository.absences.values_list("test", flat=True))
    update_absences(repository, run_ids, since, failed_ids=set(), triaged_ids=test_ids)


def _tests_with_new_edits(repository: Repository, run_ids: Collection[int], since: datetime) -> set[int]:
    """A diff may be stored before its commit or its run, so it is looked at whenever one of those changes."""
    if not repository.test_edits.exists():
        return set()
    changed_runs = Run.objects.filter(Among("pk", run_ids))
    recent_runs = repository.runs.filter(created_at__gte=since)
    commits = repository.commits.filter(branch=repository.default_branch, landed_at__gte=since)
    shas = changed_runs.values("sha").union(recent_runs.values("sha"), commits.values("sha"))
    edits = TestEdit.objects.filter(diff__in=repository.diffs.of_commits().filter(sha__in=shas))
    subjects = set(edits.values_list("subject", flat=True))
    if not subjects:
        return set()

    test_ids = set()
    for test_id, *name_fields in repository.tests.values_list("pk", *TestName._fields).iterator():
        if not subjects.isdisjoint(subjects_of(TestName(*name_fields))):
            test_ids.add(test_id)
    return test_ids


def _tests_that_stopped_or_returned(
    repository: Repository, named_runs: NamedRuns, run_ids: Collection[int], since: datetime
) -> set[int]:
    jobs = Job.objects.filter(Among("attempt__run", run_ids))
    jobs = jobs.filter(attempt__run__branch=repository.default_branch, attempt__run__is_tracked=True)
    variants_and_test_sets = set(jobs.values_list("variant", "test_set"))
    if not variants_and_test_sets:
        return set()

    stopped = []
    running = []
    no_longer_skipped = []
    for variant_id in {variant_id for variant_id, _ in variants_and_test_sets}:
        runs = named_runs.of_variant(variant_id, since.timestamp())
        if runs.is_on_default:
            ran, skipped = runs.latest()
            stopped += [skipped, runs.no_longer_named()]
            running.append(ran)
            no_longer_skipped.append(runs.ever_skipped() - skipped)

    lasting = repository.absences.filter(until=None)
    absent = IdSet.of(list(lasting.values_list("test", flat=True)))
    test_sets = TestSet.objects.unpacked(pk for _, pk in variants_and_test_sets if pk)
    may_have_returned = IdSet.union([*(ran for ran, _ in test_sets.values()), *no_longer_skipped])
    may_have_stopped = IdSet.union(stopped) - IdSet.union(running)
    newly_stopped = may_have_stopped - absent
    returned = may_have_returned & absent
    return set(newly_stopped.tolist() + returned.tolist())


class _AbsenceFinder:
    """Works out the absences of a batch of tests."""

    def __init__(
        self, repository: Repository, named_runs: NamedRuns, test_ids: list[int], since: datetime | None
    ) -> None:
        self._repository = repository
        self._named_runs = named_runs
        self._since = (since or timezone.now()).timestamp()
        # By a test's current id, and then by the id of each name that it has had.
        self._names: defaultdict[int, dict[int, TestName]] = defaultdict(dict)
        self._suite_entry_ids = set()
        for field in ("pk", "joined_to"):
            for test in Test.objects.filter(Among(field, test_ids)):
                self._names[test.current_id][test.pk] = test.identity
                if test.is_suite_entry:
                    self._suite_entry_ids.add(test.current_id)

        all_names = {}
        for names in self._names.values():
            all_names.update(names)
        self.stored = StoredAbsence.objects.filter(Among("test", all_names)).by_test()
        self._edits = EditReader(repository, all_names.values())
        failures = Failure.objects.counted().filter(Among("test", all_names))
        self._first_failed_at = dict(failures.values_list("test").annotate(Min("at")))

    def find_all(self) -> dict[int, list[Absence]]:
        """Return the absences by test id. A renamed test has them under its current id only."""
        absences: dict[int, list[Absence]] = {}
        for test_id, names in self._names.items():
            for own_id in names:
                absences[own_id] = []
            absences[test_id] = self._find(test_id, names)
        return absences

    def _find(self, test_id: int, names: dict[int, TestName]) -> list[Absence]:
        test_ids = list(names)
        since = self._start_of_interest(test_ids)
        absences = []
        if test_id not in self._suite_entry_ids:  # a runner names those only when they fail
            absences = self._named_runs.absences(test_ids, since)
        happenings = self._edits.happenings(names)
        for absence in self._too_old_to_find_again(test_id):
            if absence.until < FOREVER:
                absences.append(absence)
            elif absence.reason is Reason.SKIPPED:
                happenings.append((absence.since, Happening.SKIPPED))
            else:
                happenings.append((absence.since, Happening.REMOVED))
        if happenings:
            ran_at = sorted(self._named_runs.commits_that_ran(test_ids, since))
            absences += absences_from_diffs(happenings, ran_at)
        return sorted(set(absences))

    def _too_old_to_find_again(self, test_id: int) -> list[Absence]:
        """Return the stored absences that began in runs whose passes retention has deleted."""
        if not self._repository.pruned_before:
            return []
        kept_since = datetime.combine(self._repository.pruned_before, time.min, UTC).timestamp()
        return [absence for absence in self.stored.get(test_id, []) if absence.known_from < kept_since]

    def _start_of_interest(self, test_ids: list[int]) -> float:
        """Return a time from which runs must be read, so that no absence that we have found is lost."""
        times = [self._since]
        for test_id in test_ids:
            if test_id in self._first_failed_at:
                times.append(self._first_failed_at[test_id].timestamp())
            for absence in self.stored.get(test_id, []):
                times.append(absence.known_from)
        return min(times)


@transaction.atomic
def _store(repository: Repository, found: dict[int, list[Absence]], stored: dict[int, list[Absence]]) -> None:
    """Replace the absences that differ."""
    rows = []
    changed_ids = set()
    days: set[date] = set()
    for test_id, absences in found.items():
        differences = set(absences).symmetric_difference(stored.get(test_id, []))
        if differences:
            changed_ids.add(test_id)
            rows += [StoredAbsence.of(repository, test_id, absence) for absence in absences]
        for absence in differences:
            days.update(first_and_last_day(absence))
    if not changed_ids:
        return
    StoredAbsence.objects.filter(Among("test", changed_ids)).delete()
    StoredAbsence.objects.bulk_create(rows, batch_size=100)
    # These two are stored, so that the days are rebuilt and the tests reassessed even after a crash.
    updates = [PendingUpdate(repository=repository, day=day) for day in days - {date.min, date.max}]
    PendingUpdate.objects.bulk_create(updates, batch_size=100)
    Test.objects.filter(Among("pk", changed_ids)).current().update(recheck_in=0)
