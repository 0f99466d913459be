"""The gate's way in: stores a job's files like any upload, then judges those files and no others."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

from django.utils import timezone

from analysis.files import read_file
from analysis.junit.hidden_failures import find_runners_without_log
from analysis.results import Cause, EarlyStop, Reading
from analysis.stats.enums import MOST_URGENT_FIRST, Verdict
from analysis.stats.verdicts import Judgement
from history import bulk
from history.automation import record_automation
from history.models import Attempt, AutomationEvent, Failure, Report, Repository
from history.timelines.loader import JOB_FAILURES, TimelineLoader
from ingest.files import Origin, run_key, submit, wait_for
from ingest.finishing import finish_run
from verdicts import gate
from verdicts.completeness import missing_tests_reason
from verdicts.failures import FailureVerdict
from verdicts.judging import load_batches

# No real branch has a space. Such files all count as one change, so they never vouch for each other.
UNNAMED_CHANGE = "unnamed change"
FILES_NAMED = 3
STOPPED_EARLY = (
    "The test runner stopped before it had run every test. "
    "Let it go on after a failure: no -x, --bail or --fail-fast, and for cargo --no-fail-fast."
)
HOW_TO_SEND_THE_LOG = (
    "Send the test command's output too, with the runner's usual summary in it: give the command to "
    "the action as `run`, or save its output with `2>&1 | tee tests.log` and add that file."
)
_TOLD_TWICE = Judgement(Verdict.UNKNOWN, "This job's files tell of it failing in more than one way.")


@dataclass(frozen=True)
class Request:
    origin: Origin
    trusts_flakes: bool = False
    is_step_red: bool = False
    is_dry_run: bool = False
    is_step_green: bool = False  # neither this nor `is_step_red` if the sender doesn't say


def decide(
    repository: Repository, request: Request, files: Sequence[tuple[str, BinaryIO]]
) -> gate.GateDecision:
    readings, doubts = _identify(files)
    digests = set(readings)
    origin = _as_change(request.origin, digests)
    wait_for(submit(repository, origin, files))
    if not request.origin.run:
        finish_run(repository, origin)  # we named this run, so no other job can add to it
    attempts = Attempt.objects.filter(
        run__repository=repository, run__key=run_key(repository, origin), number=origin.attempt
    )
    attempt = attempts.select_related("run").first()
    reports = _stored(attempt, origin.job, digests) if attempt else []
    failures = _judge(repository, reports)
    has_failed = any(not each.failure.passed_on_retry for each in failures)
    if not doubts and (doubt := _doubt(repository, reports, digests)):
        doubts.append(doubt)
    if not doubts and request.is_step_red and not has_failed:
        doubts.append("The test step failed, but its reports show no failure.")
    rulings = gate.check_failures(repository, failures, trusts_flakes=request.trusts_flakes)
    # Where a failure blocks anyway, these would only distract from it.
    if all(ruling.passes for ruling in rulings):
        if any(report.early_stop == EarlyStop.CERTAIN for report in reports):
            doubts.append(STOPPED_EARLY)
        runners = find_runners_without_log(readings.values())
        if runners and has_failed and not request.is_step_green and not doubts:
            doubts.append(_ask_for_log(runners[0]))
    decision = gate.GateDecision(rulings, doubts)
    if has_failed or doubts:
        record_automation(
            repository,
            AutomationEvent.Kind.GATE,
            attempt.run if attempt else None,
            origin.attempt,
            passed=decision.passes,
            reason=f"{origin.job}: {decision.reason}",
            is_dry_run=request.is_dry_run,
        )
    return decision


def _identify(files: Sequence[tuple[str, BinaryIO]]) -> tuple[dict[str, Reading], list[str]]:
    """Returns the reports and logs among the files, by digest, and what is wrong with the rest."""
    readings, errors = {}, []
    for name, stream in files:
        for result in read_file(name, stream):
            if result.error:
                errors.append(f"{result.name}: {result.error}")
            elif result.reading:
                # Their tests are left out, to save memory.
                readings[result.digest] = Reading(runners=result.reading.runners, log=result.reading.log)
        stream.seek(0)
    if len(errors) > FILES_NAMED:
        errors[FILES_NAMED:] = [f"In all, {len(errors):,} files can't be read."]
    return readings, errors


def _ask_for_log(runner: str) -> str:
    """Returns why a report of this runner is not enough, and what to do about it."""
    source = runner or "a runner that we don't know"
    return f"The test step failed, and a report of {source} can leave out a failure. {HOW_TO_SEND_THE_LOG}"


def _as_change(origin: Origin, digests: set[str]) -> Origin:
    """Files that don't say where they come from are never taken for the default branch's."""
    if not (origin.branch or origin.pr):
        origin = replace(origin, branch=UNNAMED_CHANGE)
    if origin.run:
        return origin
    content = "\n".join([origin.commit, origin.branch, str(origin.pr), *sorted(digests)])
    # With the day, since the same files sent next month are a change on that day's tip.
    return replace(
        origin, run=f"gate-{timezone.now():%Y%m%d}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"
    )


def _stored(attempt: Attempt, job_name: str, digests: set[str]) -> list[Report]:
    """Under the job's own name, unless GitHub's job has adopted them already."""
    reports = Report.objects.filter(job__attempt=attempt).select_related("job__attempt")
    found = [report for batch in bulk.batches(digests) for report in reports.filter(digest__in=batch)]
    return list(
        {each.digest: each for each in sorted(found, key=lambda it: it.job.name == job_name)}.values()
    )


def _doubt(repository: Repository, reports: list[Report], digests: set[str]) -> str:
    if not reports or len(reports) < len(digests):
        return "The reports were not stored."
    return missing_tests_reason(repository, reports[0].job, reports)


def _judge(repository: Repository, reports: list[Report]) -> list[FailureVerdict]:
    failures = _tellings(reports)
    loader, said = TimelineLoader(repository), {}
    jobs = {failure.job_id for failure in failures}
    for batch in load_batches(loader, (loader.canonical(each.test_id) for each in failures)):
        for test_history in batch.histories:
            timeline = test_history.assessment.timeline
            for failure in (each for each in timeline.failures if each.job.id in jobs):
                # A running job needn't know the name that GitHub will give it, so the test's history will do.
                has_run = test_history.test_id != JOB_FAILURES and any(
                    each.job.run != failure.job.run for each in timeline.tries
                )
                job = replace(
                    failure.job,
                    has_history=failure.job.has_history or has_run,
                    knows_base=failure.job.knows_base or not failure.job.sha,
                )
                way = (job.id, test_history.test_id, failure.info.fingerprint, failure.info.passed_on_retry)
                said[way] = batch.judge(replace(failure, job=job), test_history)
    judged = []
    for each in failures:
        way = (each.job_id, loader.canonical(each.test_id), each.fingerprint_id, each.passed_on_retry)
        it = said.get(way, _TOLD_TWICE)
        judged.append(FailureVerdict(each, it.verdict, it.reason, it.links, later=""))
    return sorted(judged, key=lambda each: MOST_URGENT_FIRST.index(each.verdict))


def _tellings(reports: list[Report]) -> list[Failure]:
    """Each way in which each test failed. A log adds only what the reports don't tell."""
    logs = {report.pk for report in reports if report.is_log}
    told = Failure.objects.select_related("job__attempt__run", "test__joined_to", "fingerprint__cluster")
    every = [
        failure
        for batch in bulk.batches(report.pk for report in reports)
        for failure in told.filter(report__in=batch).defer("packed_excerpt").order_by("pk")
    ]
    reported = {each.test_id for each in every if each.report_id not in logs and not each.passed_on_retry}

    def is_echo(failure: Failure) -> bool:
        if failure.report_id not in logs or failure.is_counted:
            return False
        return (
            failure.test_id in reported
            if failure.test_id
            else failure.cause == Cause.UNKNOWN and bool(reported)
        )

    ways = {
        (each.test_id, each.fingerprint_id, each.passed_on_retry): each for each in every if not is_echo(each)
    }
    return list(ways.values())
