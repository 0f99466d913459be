"""The gate's way in: stores a job's files like any upload, then asks about those files and no others."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

from django.utils import timezone

from analysis.files import read_file
from analysis.junit.hidden_failures import FileRunners
from history import bulk
from history.automation import record_automation
from history.models import Attempt, AutomationEvent, Report, Repository, Run
from ingest.files import submit, wait_for
from ingest.finishing import finish_run
from ingest.sent_diffs import SentDiff
from ingest.upload_metadata import UploadMetadata
from ingest.upload_runs import run_key
from verdicts.gate import GateDecision, SentFiles, check_files

UNREADABLE_FILES_NAMED = 3


@dataclass(frozen=True)
class GateRequest:
    metadata: UploadMetadata
    trusts_flakes: bool = False
    step_outcome: str = ""  # of the test step: "success", "failure", or empty if the sender doesn't say
    is_dry_run: bool = False


def decide(
    repository: Repository,
    request: GateRequest,
    files: Sequence[tuple[str, BinaryIO]],
    diff: SentDiff | None = None,
) -> GateDecision:
    runners_by_digest, problems = _read_files(files)
    digests = set(runners_by_digest)
    metadata = _fill_in_metadata(request.metadata, digests)
    wait_for(submit(repository, metadata, files, diff))
    if not request.metadata.run:
        finish_run(repository, metadata)  # we named this run, so no other job can add to it

    attempts = Attempt.objects.select_related("run").filter(run__repository=repository)
    attempt = attempts.filter(run__key=run_key(repository, metadata), number=metadata.attempt).first()
    reports = []
    if attempt:
        reports = _find_stored_reports(attempt, metadata.job, digests)
    if not problems and (not reports or len(reports) < len(digests)):
        problems.append("The reports were not stored.")

    sent = SentFiles(
        reports=reports,
        problems=problems,
        runners=list(runners_by_digest.values()),
        step_outcome=request.step_outcome,
    )
    decision = check_files(repository, sent, trusts_flakes=request.trusts_flakes)
    if decision.let_through or not decision.passes:
        record_automation(
            repository,
            AutomationEvent.Kind.GATE,
            attempt.run if attempt else None,
            metadata.attempt,
            passed=decision.passes,
            reason=f"{metadata.job}: {decision.reason}",
            is_dry_run=request.is_dry_run,
        )
    return decision


def _read_files(files: Sequence[tuple[str, BinaryIO]]) -> tuple[dict[str, FileRunners], list[str]]:
    """Return the runners of each report and log, by its digest, and what is wrong with the rest."""
    runners_by_digest = {}
    errors = []
    for name, stream in files:
        for result in read_file(name, stream):
            if result.error:
                errors.append(f"{result.name}: {result.error}")
            elif result.reading:
                parsed = result.reading
                runners_by_digest[result.digest] = FileRunners(parsed.runners, is_log=parsed.log is not None)
        stream.seek(0)
    if len(errors) > UNREADABLE_FILES_NAMED:
        errors = [*errors[:UNREADABLE_FILES_NAMED], f"In all, {len(errors):,} files can't be read."]
    return runners_by_digest, errors


def _fill_in_metadata(metadata: UploadMetadata, digests: set[str]) -> UploadMetadata:
    """Give the files a branch and a run, if their sender named none."""
    if not metadata.branch and not metadata.pr:
        # They must never be taken for the default branch's.
        metadata = replace(metadata, branch=Run.UNNAMED_CHANGE)
    if metadata.run:
        return metadata
    content = "\n".join([metadata.commit, metadata.branch, str(metadata.pr), *sorted(digests)])
    content_hash = hashlib.sha256(content.encode()).hexdigest()[:12]
    # With the day, since the same files sent next month are a change on that day's tip.
    return replace(metadata, run=f"gate-{timezone.now():%Y%m%d}-{content_hash}")


def _find_stored_reports(attempt: Attempt, job_name: str, digests: set[str]) -> list[Report]:
    """One report for each digest. They are under the job's name, unless GitHub's job has taken them over."""
    in_attempt = Report.objects.filter(job__attempt=attempt).select_related("job__attempt")
    by_digest: dict[str, Report] = {}
    for batch in bulk.batches(digests):
        for report in in_attempt.filter(digest__in=batch):
            if report.digest not in by_digest or report.job.name == job_name:
                by_digest[report.digest] = report
    return list(by_digest.values())
