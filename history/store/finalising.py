"""Works out an attempt's results from all the files that we have for its jobs.

That is: which failures count, which tests each job ran, and which jobs are red. It is done afresh after
every change to the attempt, so the order in which files arrive doesn't matter.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from analysis import results
from analysis.jobs import is_incident, only_summarises_others
from analysis.results import Cause, Outcome
from history import bulk
from history.expressions import Among
from history.models import Attempt, Failure, Job, PendingUpdate, TestSet, Variant
from history.packing import IdSet, Tries
from history.store.deduplication import ReportedFailure
from history.store.files import record_placeholder_failure
from history.store.green_diff import explain_failures
from history.store.job_files import JobFiles, load_job_files
from history.store.job_matching import merge_placeholder_jobs
from history.store.roots import move_files_to_roots
from history.store.rows import update_changed
from history.store.suite_entries import SuiteEntries
from history.store.test_sets import find_test_set_id


@contextmanager
def updating_attempt(attempt: Attempt, is_live: bool = False) -> Iterator[None]:
    """Open a transaction in which to add jobs and files to an attempt, and finalise it at the end.

    It holds a write lock, so download and parse the files before you enter it.
    Only results that are `is_live` can cause a notification.
    """
    with transaction.atomic():
        locked = Attempt.objects.select_for_update(no_key=True).filter(pk=attempt.pk)
        attempt.finished_at, attempt.is_red = locked.values_list("finished_at", "is_red").get()
        yield
        finalise_attempt(attempt, is_live)


def finalise_attempt(attempt: Attempt, is_live: bool = False) -> None:
    """Store what follows from the attempt's files, and ask for its run to be summarised."""
    jobs = _load_and_merge_jobs(attempt)
    if move_files_to_roots(attempt.run.repository, jobs):
        jobs = load_job_files(attempt)
    _finalise_jobs(attempt, jobs)
    if any(_has_unknown_failure(job_files) for job_files in jobs):
        explain_failures(Failure.objects.filter(job__attempt=attempt))

    finish_times = [job_files.job.finished_at for job_files in jobs]
    is_red = any(job_files.job.is_red for job_files in jobs)
    update_changed(attempt, finished_at=max(finish_times, default=None), is_red=is_red)
    since = min([attempt.started_at, *finish_times])
    PendingUpdate.objects.create(
        repository_id=attempt.run.repository_id, run_id=attempt.run_id, since=since, is_live=is_live
    )


def _load_and_merge_jobs(attempt: Attempt) -> list[JobFiles]:
    """Return the attempt's jobs, after merging each job that we know both by upload and from GitHub."""
    jobs = load_job_files(attempt)
    all_files = []
    for job_files in jobs:
        all_files.extend(job_files.files)
    if merge_placeholder_jobs([job_files.job for job_files in jobs], all_files):
        return load_job_files(attempt)
    return jobs


def _has_unknown_failure(job_files: JobFiles) -> bool:
    return any(failure.cause == Cause.UNKNOWN for failure in job_files.failures)


def _finalise_jobs(attempt: Attempt, jobs: list[JobFiles]) -> None:
    # Where one shard stopped short, the others can't vouch for the variant's unnamed tests.
    incomplete_variant_ids = set()
    for job_files in jobs:
        is_dismissed = job_files.job.stop == Job.Stop.DISMISSED
        if is_dismissed or job_files.implied_passes == Job.ImpliedPasses.NAMED_ONLY:
            incomplete_variant_ids.add(job_files.job.variant_id)

    suite_entries = SuiteEntries(attempt.run.repository)
    tests_by_variant: defaultdict[Variant, list[IdSet]] = defaultdict(list)
    for job_files in jobs:
        job = job_files.job
        if job.stop == Job.Stop.DISMISSED or _is_red_summary_job(job_files, jobs):
            _leave_uncounted(job_files)
            continue
        implied_passes = job_files.implied_passes
        if job.variant_id in incomplete_variant_ids:
            implied_passes = Job.ImpliedPasses.NAMED_ONLY
        ran = _finalise_job(attempt.run.repository_id, job_files, implied_passes, suite_entries)
        tests_by_variant[job.variant].append(ran)

    # In order of id, so that two workers take the variants' locks in the same order.
    for variant in sorted(tests_by_variant, key=lambda variant: variant.pk):
        _add_known_tests(variant, IdSet.union(tests_by_variant[variant]))


def _is_red_summary_job(job_files: JobFiles, jobs: list[JobFiles]) -> bool:
    """Return whether the job is red only because it checks the results of other jobs."""
    if job_files.job.conclusion not in Job.RED_CONCLUSIONS:
        return False
    other_jobs_facts = [other.facts for other in jobs if other is not job_files and other.job.github_id]
    return only_summarises_others(job_files.facts, other_jobs_facts)


def _leave_uncounted(job_files: JobFiles) -> None:
    """Store that the job neither passed nor failed anything."""
    _set_counted_failures(job_files, [])
    _set_placeholder_failure(job_files, None)
    update_changed(
        job_files.job,
        test_set_id=None,
        implied_passes=Job.ImpliedPasses.NAMED_ONLY,
        is_incident=False,
        is_red=False,
    )


def _finalise_job(
    repository_id: int, job_files: JobFiles, implied_passes: Job.ImpliedPasses, suite_entries: SuiteEntries
) -> IdSet:
    """Store the job's results. Return the tests that its files name as run."""
    job = job_files.job
    _set_counted_failures(job_files, job_files.failures)
    placeholder = None
    if job_files.is_unexplained:
        placeholder = _placeholder_failure(job)
    _set_placeholder_failure(job_files, placeholder)

    failed = IdSet.of([failure.test_id for failure in job_files.failures if failure.test_id])
    ran, skipped = _named_tests(job_files, failed)
    suite_entries.note_results(job, ran, failed)
    if not job.stop and not job_files.stopped_early:
        ran = suite_entries.add_passes(ran, skipped, failed)
    most_cases = max((file.cases for file in job_files.files), default=0)
    update_changed(
        job,
        test_set_id=find_test_set_id(repository_id, ran, skipped, job.test_set),
        implied_passes=implied_passes,
        stopped_early=job_files.stopped_early,
        is_incident=is_incident(len(failed), max(len(ran), most_cases)),
        is_red=job_files.is_unexplained or job_files.has_lasting_failure,
    )
    return ran


def _set_counted_failures(job_files: JobFiles, counted: list[ReportedFailure]) -> None:
    """Count these failures and no other from the job's files, and date them all at the job's end."""
    if not job_files.stored_failures:
        return
    counted_ids = {failure.pk for failure in counted}
    changes = []
    for failure in job_files.stored_failures:
        should_count = failure.pk in counted_ids
        if failure.report_id and failure.is_counted != should_count:
            changes.append((should_count, failure.pk))
    bulk.update(Failure, changes, ["is_counted"])
    job = job_files.job
    from_files = Failure.objects.filter(job=job, report__isnull=False)
    from_files.exclude(at=job.finished_at).update(at=job.finished_at)


def _set_placeholder_failure(job_files: JobFiles, placeholder: results.Failure | None) -> None:
    """Make this the job's only failure that comes from no file. With None, the job has no such failure."""
    job = job_files.job
    stored_ids = [failure.pk for failure in job_files.stored_failures if not failure.report_id]
    if stored_ids:
        stored = Failure.objects.filter(Among("pk", stored_ids))
        if placeholder and list(stored.values_list("cause", "at")) == [(placeholder.cause, job.finished_at)]:
            return
        stored.delete()
    if placeholder:
        record_placeholder_failure(job, placeholder)


def _placeholder_failure(job: Job) -> results.Failure:
    """Return a failure to show for a red job whose files don't say what failed."""
    if job.stop == Job.Stop.RUNNER and not job.runner_name:
        message = "The job never started: no runner took it, or the account's billing stopped it."
        return results.Failure(None, Cause.RUNNER, "", message)
    if job.stop == Job.Stop.RUNNER:
        return results.Failure(None, Cause.RUNNER, "", "The runner was lost.", step=job.failed_step)
    if job.conclusion == "cancelled" and not job.stop:
        return results.Failure(None, Cause.CANCELLED, "", step=job.failed_step)
    # Which test hung we can't tell, so a timeout with no log is as unknown as any other.
    return results.Failure(None, Cause.UNKNOWN, "", step=job.failed_step)


def _named_tests(job_files: JobFiles, failed: IdSet) -> tuple[IdSet, IdSet]:
    """Return the tests that the job's files name, as two sets: those that ran, and those that were skipped.

    `failed` holds the tests with a counted failure. A test with a failed try but no such failure is
    treated as skipped, so that it is never taken for a pass.
    """
    all_tries = [Tries.unpack(file.tries) for file in job_files.files]

    def tests_with(outcome: Outcome) -> IdSet:
        return IdSet.of_arrays(tries.test_ids[tries.outcomes == outcome] for tries in all_tries)

    has_failed_try = tests_with(Outcome.FAILED)
    passed = tests_with(Outcome.PASSED) - has_failed_try
    ran = IdSet.union([passed, failed])
    skipped = IdSet.union([tests_with(Outcome.SKIPPED), has_failed_try]) - ran
    return ran, skipped


def _add_known_tests(variant: Variant, ran: IdSet) -> None:
    """Add these tests to those that the variant is known to run."""
    if not ran - IdSet.unpack(variant.known_tests):
        return
    variant = Variant.objects.select_for_update(no_key=True).get(pk=variant.pk)
    known = IdSet.unpack(variant.known_tests)
    update_changed(variant, known_tests=IdSet.union([known, ran]).pack())

    # A job with implied passes counts as a run of each known test, and its rollup subtracts the known
    # tests that it skipped. If it skipped a test that is known only now, that rollup is wrong.
    test_sets = TestSet.objects.filter(
        jobs__variant=variant, jobs__implied_passes=Job.ImpliedPasses.OTHERS_PASSED
    )
    packed_skips = test_sets.values_list("skipped", flat=True).distinct()
    ever_skipped = IdSet.union(map(IdSet.unpack, packed_skips))
    if (ran - known) & ever_skipped:
        PendingUpdate.objects.create(repository_id=variant.repository_id, is_everything=True)
