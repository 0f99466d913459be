"""Stores a report or a log that has been parsed.

It takes two steps, so that a huge file doesn't keep other writers waiting:

1. `prepare_files` does the slow part. It computes signatures and packs text with no lock held, and adds
   new tests, fingerprints and clusters in many short transactions. None of those rows is a result, and
   they are looked up by key, so it may be cut short and done again.
2. `record_file` inserts the report and its failures in the attempt's transaction, so nobody ever sees
   a part of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from analysis import results
from analysis.files import FileResult
from analysis.grouping import compute_signature
from analysis.suite_entries import find_suite_entries
from history import bulk, packing
from history.models import Failure, Job, Report, Repository
from history.store.clusters import SIGNATURES_AT_ONCE, fingerprint_ids
from history.store.roots import apply_path_prefix
from history.store.rows import update_changed
from history.store.suite_entries import mark_suite_entries
from history.store.tests import ids_of

LONGEST_FILE_NAME = 500  # the end of a path is kept, since it says the most
# The fields of a `Job` that its log can fill in.
_FIELDS_IN_LOG = ("runner_name", "runner_host", "os", "image_version", "tested_sha", "artifact_ids")


class _FailureRow(NamedTuple):
    """The columns of a `Failure` that don't depend on its job."""

    test_id: int | None
    fingerprint_id: int
    cause: str
    passed_on_retry: bool
    failed_tries: int
    packed_text: bytes
    packed_excerpt: bytes


class _PreparedFile(NamedTuple):
    try_count: int
    packed_tries: bytes
    failures: list[_FailureRow]


PreparedFiles = dict[tuple[str, str], _PreparedFile]  # by the file's name and digest


def prepare_files(repository: Repository, files: Iterable[FileResult]) -> PreparedFiles:
    """Do the slow part of storing these files. Call it outside any transaction."""
    prepared = {}
    for file in files:
        if file.reading:
            prepared[file.name, file.digest] = _prepare(repository, file.reading)
    return prepared


def record_file(job: Job, file: FileResult, prepared: PreparedFiles | None = None, root: str = "") -> Report:
    """Store a file of a job, unless the job has it already. Call it inside `updating_attempt(job.attempt)`.

    A file that couldn't be read is stored with the reason. One that isn't in `prepared` is prepared here.
    `root` is the folder in which the file's sender says that its tests ran.
    """
    stored = Report.objects.filter(job=job, digest=file.digest).first()
    if stored:
        return stored
    report = Report(job=job, name=file.name[-LONGEST_FILE_NAME:], digest=file.digest)
    parsed = file.reading
    if parsed is None:
        report.error = str(file.error)
        report.save()
        return report

    prepared_file = (prepared or {}).get((file.name, file.digest))
    if prepared_file is None:
        prepared_file = _prepare(job.attempt.run.repository, parsed)
    report.tries = prepared_file.packed_tries
    report.cases = max(prepared_file.try_count, sum(parsed.cases))
    report.others_passed = parsed.others_passed
    report.runners = sorted(parsed.runners)
    report.roots = {runner: sorted(roots) for runner, roots in parsed.roots.items()}
    report.early_stop = parsed.early_stop
    if parsed.log:
        report.is_log = True
        report.cases += parsed.log.unnamed_passes
        report.unnamed_retries = min(parsed.log.unnamed_retries, 2**31 - 1)
        report.line_hashes = parsed.log.line_hashes
        report.is_summary_job = parsed.log.is_summary_job
        report.tells_of_other_jobs = parsed.log.tells_of_other_jobs
    report.save()
    _insert_failures(job, report.pk, prepared_file.failures)
    if root:
        apply_path_prefix(job.attempt.run.repository, report, root)
    if parsed.log:
        _record_log_facts(job, parsed.log)
    return report


def record_placeholder_failure(job: Job, failure: results.Failure) -> None:
    """Store a failure that comes from none of the job's files."""
    _insert_failures(job, None, _prepare_failures(job.attempt.run.repository, [failure]))


def pack_text(failure: results.Failure) -> bytes:
    """Return the value of `Failure.packed_text`."""
    return packing.pack_json(
        {
            "text": failure.text,
            "message": failure.message,
            "exception": failure.exception,
            "step": failure.step,
        }
    )


def _prepare(repository: Repository, parsed: results.ParsedFile) -> _PreparedFile:
    test_ids = ids_of(repository, parsed.tests)
    mark_suite_entries(ids_of(repository, find_suite_entries(parsed)).tolist())
    outcomes = np.frombuffer(parsed.outcomes, np.uint8)
    tries = packing.Tries(test_ids, outcomes, np.array(parsed.seconds, np.float32))
    return _PreparedFile(len(test_ids), tries.pack(), _prepare_failures(repository, parsed.failures))


def _prepare_failures(repository: Repository, failures: Sequence[results.Failure]) -> list[_FailureRow]:
    names = [failure.test for failure in failures if failure.test]
    test_ids = dict(zip(names, ids_of(repository, names).tolist(), strict=True))
    rows = []
    # SQLite has no queue for its write lock: a waiting writer only tries again now and then. Computing
    # each batch's signatures between two transactions leaves the lock free for it.
    for batch in bulk.batches(failures, SIGNATURES_AT_ONCE):
        signatures = [compute_signature(failure) for failure in batch]
        for failure, fingerprint_id in zip(batch, fingerprint_ids(repository.pk, signatures), strict=True):
            test_id = None
            if failure.test:
                test_id = test_ids[failure.test]
            rows.append(_failure_row(failure, test_id, fingerprint_id))
    return rows


def _failure_row(failure: results.Failure, test_id: int | None, fingerprint_id: int) -> _FailureRow:
    packed_excerpt = b""
    if failure.excerpt:
        packed_excerpt = packing.pack_json(asdict(failure.excerpt))
    return _FailureRow(
        test_id=test_id,
        fingerprint_id=fingerprint_id,
        cause=failure.cause.value,
        passed_on_retry=failure.passed_on_retry,
        failed_tries=failure.failed_tries,
        packed_text=pack_text(failure),
        packed_excerpt=packed_excerpt,
    )


def _insert_failures(job: Job, report_id: int | None, rows: list[_FailureRow]) -> None:
    bulk.insert(
        Failure,
        rows,
        _FailureRow._fields,
        repository_id=job.attempt.run.repository_id,
        job_id=job.pk,
        report_id=report_id,
        at=job.finished_at,
        is_counted=True,  # finalising the attempt corrects this for duplicates
    )


def _record_log_facts(job: Job, log: results.LogFacts) -> None:
    """Fill the gaps in what we know of the job and its run."""
    fields = {}
    for name in _FIELDS_IN_LOG:
        # What GitHub's API said outranks the log, which the job's own code can write to.
        fields[name] = getattr(job, name) or getattr(log, name)
    update_changed(job, log=Job.Log.READ, **fields)
    run = job.attempt.run
    if log.base_sha and not run.is_tracked:
        update_changed(run, base_sha=log.base_sha)
