"""Stores a report or a log that has been read."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from analysis import results
from analysis.files import FileResult
from analysis.grouping import compute_signature
from history import bulk, packing
from history.models import Failure, Job, Report
from history.store.clusters import fingerprint_ids
from history.store.rows import update_changed
from history.store.tests import ids_of


def record_file(job: Job, file: FileResult) -> Report:
    """Call it inside `updating_attempt(job.attempt)`. An unreadable file is kept with the reason."""
    if known := Report.objects.filter(job=job, digest=file.digest).first():
        return known
    name, reading = file.name[-500:], file.reading
    if reading is None:
        return Report.objects.create(job=job, name=name, digest=file.digest, error=str(file.error))
    test_ids = ids_of(job.attempt.run.repository, reading.tests)
    tries = packing.Tries(
        test_ids, np.frombuffer(reading.outcomes, np.uint8), np.array(reading.seconds, np.float32)
    )
    report = Report.objects.create(
        job=job,
        name=name,
        digest=file.digest,
        is_log=reading.log is not None,
        cases=max(len(test_ids), sum(reading.cases)) + (reading.log.unnamed_passes if reading.log else 0),
        others_passed=reading.others_passed,
        early_stop=reading.early_stop,
        tries=tries.pack(),
        line_hashes=reading.log.line_hashes if reading.log else b"",
        is_summary_job=bool(reading.log and reading.log.is_summary_job),
    )
    record_failures(job, report, reading.failures)
    if reading.log:
        _learn(job, reading.log)
    return report


def record_failures(job: Job, report: Report | None, failures: Sequence[results.Failure]) -> None:
    repository = job.attempt.run.repository
    named = [failure.test for failure in failures if failure.test]
    test_ids = dict(zip(named, ids_of(repository, named).tolist(), strict=True))
    fingerprints = fingerprint_ids(repository.pk, [compute_signature(failure) for failure in failures])
    rows = (
        (
            test_ids[failure.test] if failure.test else None,
            fingerprint,
            failure.cause.value,
            failure.passed_on_retry,
            failure.failed_tries,
            pack_text(failure),
            packing.pack_json(asdict(failure.excerpt)) if failure.excerpt else b"",
        )
        for failure, fingerprint in zip(failures, fingerprints, strict=True)
    )
    bulk.insert(
        Failure,
        rows,
        (
            "test_id",
            "fingerprint_id",
            "cause",
            "passed_on_retry",
            "failed_tries",
            "packed_text",
            "packed_excerpt",
        ),
        repository_id=repository.pk,
        job_id=job.pk,
        report_id=report.pk if report else None,
        at=job.finished_at,
        is_counted=True,
    )


def pack_text(failure: results.Failure) -> bytes:
    return packing.pack_json(
        {name: getattr(failure, name) for name in ("text", "message", "exception", "step")}
    )


def _learn(job: Job, log: results.LogFacts) -> None:
    """What GitHub's API says of a job outranks what its log says, which the job's own code can write."""
    told = ("runner_name", "runner_host", "os", "image_version", "tested_sha", "artifact_ids")
    update_changed(job, log=Job.Log.READ, **{name: getattr(job, name) or getattr(log, name) for name in told})
    run = job.attempt.run
    if log.base_sha and not run.is_tracked:
        update_changed(run, base_sha=log.base_sha)
