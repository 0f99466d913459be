"""Works out what an attempt's jobs amount to, from all the files that we have for them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from django.db import transaction

from analysis import results
from analysis.jobs import is_incident, only_sums_up
from analysis.results import Cause, Outcome
from history import bulk
from history.models import Attempt, Failure, Job, PendingUpdate, TestSet, Variant
from history.packing import IdSet, Tries
from history.store.adoption import adopt_uploads
from history.store.files import record_failures
from history.store.novelty import explain_failures
from history.store.rows import revise
from history.store.tellings import RED, JobFiles, Told, load_files


@contextmanager
def changing(attempt: Attempt) -> Iterator[None]:
    """One transaction in which an attempt gets jobs and files. Read the files before you enter it."""
    with transaction.atomic():
        locked = Attempt.objects.select_for_update(no_key=True).filter(pk=attempt.pk)
        attempt.finished_at, attempt.is_red = locked.values_list("finished_at", "is_red").get()
        yield
        _settle(attempt)


def _settle(attempt: Attempt) -> None:
    jobs = load_files(attempt)
    if adopt_uploads([files.job for files in jobs], [report for files in jobs for report in files.reports]):
        jobs = load_files(attempt)
    # Where one shard stopped short, the others can't vouch for the variant's unnamed tests.
    partial = {
        files.job.variant_id
        for files in jobs
        if files.implied_passes == Job.ImpliedPasses.NAMED_ONLY or files.job.stop == Job.Stop.DISMISSED
    }
    ran: defaultdict[int, list[IdSet]] = defaultdict(list)
    for files in jobs:
        job = files.job
        if job.stop == Job.Stop.DISMISSED or (job.conclusion in RED and _only_sums_up(files, jobs)):
            _count(files, [], unexplained=False)
            revise(
                job,
                test_set_id=None,
                implied_passes=Job.ImpliedPasses.NAMED_ONLY,
                is_incident=False,
                is_red=False,
            )
            continue
        _count(files, files.failures, files.is_unexplained)
        failed = list({told.test_id for told in files.failures if told.test_id})
        named, skipped = _named(files, failed)
        ran[job.variant_id].append(named)
        revise(
            job,
            test_set_id=_test_set_id(attempt.run.repository_id, named, skipped, job.test_set),
            implied_passes=Job.ImpliedPasses.NAMED_ONLY
            if job.variant_id in partial
            else files.implied_passes,
            stopped_early=files.stopped_early,
            is_incident=is_incident(len(failed), max([len(named), *(r.cases for r in files.reports)])),
            is_red=files.is_unexplained or any(not told.passed_on_retry for told in files.failures),
        )
    if any(told.cause == Cause.UNKNOWN for files in jobs for told in files.failures):
        explain_failures(Failure.objects.filter(job__attempt=attempt))
    for variant in sorted({files.job.variant for files in jobs}, key=lambda variant: variant.pk):
        _widen(variant, IdSet.union(ran[variant.pk]))
    revise(
        attempt,
        finished_at=max((files.job.finished_at for files in jobs), default=None),
        is_red=any(files.job.is_red for files in jobs),
    )
    since = min([attempt.started_at, *(files.job.finished_at for files in jobs)])
    PendingUpdate.objects.create(repository_id=attempt.run.repository_id, run_id=attempt.run_id, since=since)


def _only_sums_up(files: JobFiles, jobs: list[JobFiles]) -> bool:
    return only_sums_up(
        files.shape, [each.shape for each in jobs if each is not files and each.job.github_id]
    )


def _count(files: JobFiles, counted: list[Told], unexplained: bool) -> None:
    job, chosen = files.job, {told.pk for told in counted}
    read = [told for told in files.told if told.report_id]
    changed = [told for told in read if (told.is_counted, told.at) != (told.pk in chosen, job.finished_at)]
    bulk.update(
        Failure, [(told.pk in chosen, job.finished_at, told.pk) for told in changed], ["is_counted", "at"]
    )

    stand_in = _stand_in(files) if unexplained else None
    had = [told for told in files.told if not told.report_id]
    if [(told.cause, told.at) for told in had] != ([(stand_in.cause, job.finished_at)] if stand_in else []):
        Failure.objects.filter(pk__in=[told.pk for told in had]).delete()
        if stand_in:
            record_failures(job, None, [stand_in])


def _stand_in(files: JobFiles) -> results.Failure:
    """The failure of a red job that left us nothing to read."""
    job = files.job
    if job.stop == Job.Stop.RUNNER and not job.runner_name:
        message = "The job never started: no runner took it, or the account's billing stopped it."
        return results.Failure(None, Cause.RUNNER, "", message)
    if job.stop == Job.Stop.RUNNER:
        return results.Failure(None, Cause.RUNNER, "", "The runner was lost.", step=job.failed_step)
    # Which test hung we can't tell, so a timeout with no log is as unknown as any other.
    cause = Cause.CANCELLED if job.conclusion == "cancelled" and not job.stop else Cause.UNKNOWN
    return results.Failure(None, cause, "", step=job.failed_step)


def _named(files: JobFiles, failed: list[int]) -> tuple[IdSet, IdSet]:
    """The tests that ran, and those that are named but neither passed nor have a failure."""
    every = [Tries.unpack(report.tries) for report in files.reports]

    def ending(outcome: Outcome) -> IdSet:
        return IdSet.of(np.concatenate([[], *(each.test_ids[each.outcomes == outcome] for each in every)]))

    not_passed = ending(Outcome.FAILED)
    ran = IdSet.union([ending(Outcome.PASSED) - not_passed, IdSet.of(failed)])
    return ran, IdSet.union([ending(Outcome.SKIPPED), not_passed]) - ran


def _test_set_id(repository_id: int, ran: IdSet, skipped: IdSet, current: TestSet | None) -> int | None:
    if not (ran or skipped):
        return None
    digest = hashlib.blake2b(ran.edges.tobytes() + b"/" + skipped.edges.tobytes(), digest_size=16).hexdigest()
    if current and current.digest == digest:
        return current.pk
    packed = {"ran": ran.pack(), "skipped": skipped.pack() if skipped else b""}
    return TestSet.objects.get_or_create(repository_id=repository_id, digest=digest, defaults=packed)[0].pk


def _widen(variant: Variant, ran: IdSet) -> None:
    if not ran - IdSet.unpack(variant.known_tests):
        return
    variant = Variant.objects.select_for_update(no_key=True).get(pk=variant.pk)
    known = IdSet.unpack(variant.known_tests)
    revise(variant, known_tests=IdSet.union([known, ran]).pack())
    # Tallies took named skips off the unnamed passes only for the tests that were known then.
    skipping = TestSet.objects.filter(
        jobs__variant=variant, jobs__implied_passes=Job.ImpliedPasses.OTHERS_PASSED
    )
    skipped = IdSet.union(map(IdSet.unpack, skipping.values_list("skipped", flat=True).distinct()))
    if len(ran - known - skipped) < len(ran - known):
        PendingUpdate.objects.create(repository_id=variant.repository_id, is_everything=True)
