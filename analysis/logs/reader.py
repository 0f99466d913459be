"""Reads a job's log, or any console output, into a `ParsedFile`."""

from collections.abc import Iterable
from typing import BinaryIO

from analysis.logs.collector import ResultCollector
from analysis.logs.decoding import Cleaner, read_blocks
from analysis.logs.early_stops import apply_fail_fast_options, find_early_stop, note_tests_left_out_by_steps
from analysis.logs.failures import find_failures
from analysis.logs.prefixes import PrefixRemover
from analysis.logs.roots import add_roots
from analysis.logs.scan import Scan
from analysis.logs.whole_runs import split_into_jobs
from analysis.results import Cases, Cause, Failure, NotTestOutput, Outcome, ParsedFile

_NOTHING_FOUND = "Found no test results, job steps or errors in this text."


def read_log(stream: BinaryIO, *, stopped: Cause | None = None, failed: bool | None = None) -> ParsedFile:
    """Return the tests, failures and facts of a log. Raise NotTestOutput if the text is something else.

    `stopped` is why GitHub says the job was ended: TIMEOUT, RUNNER or CANCELLED.
    `failed` is the job's conclusion. Where it is known, it outranks what the log seems to say.
    """
    return _read_job(read_blocks(stream), stopped=stopped, failed=failed)


def read_jobs(stream: BinaryIO) -> list[tuple[str, ParsedFile]]:
    """Read a log that may be a whole run's. Return each job's name, or "" if it has none, and its results."""
    jobs = []
    for name, blocks in split_into_jobs(read_blocks(stream)):
        try:
            jobs.append((name, _read_job(blocks)))
        except NotTestOutput:
            continue  # the other jobs may tell more
    if not jobs:
        raise NotTestOutput(_NOTHING_FOUND)
    return jobs


def _read_job(
    blocks: Iterable[str], *, stopped: Cause | None = None, failed: bool | None = None
) -> ParsedFile:
    cleaner = Cleaner()
    scan = Scan()
    scan.read(map(PrefixRemover().remove, map(cleaner.clean, blocks)))
    collector = scan.collector
    apply_fail_fast_options(collector)
    steps_failed = failed
    if stopped and not failed:
        # A cancelled job's conclusion isn't "failure", but that doesn't say that its steps passed.
        steps_failed = None
    failures = find_failures(scan, stopped=stopped, failed=steps_failed)
    note_tests_left_out_by_steps(collector)
    if failed is None and not (failures or collector.invocations or scan.is_github_log):
        raise NotTestOutput(_NOTHING_FOUND)

    # A job's log that just breaks off, with no conclusion to go by, doesn't show that anything passed.
    shows_an_end = scan.reached_clean_up or bool(scan.failed_steps)
    is_cut_off = scan.is_github_log and not shows_an_end and failed is None

    facts = scan.fact_finder.facts
    facts.red = any(not failure.passed_on_retry for failure in failures)
    facts.is_summary_job = scan.summary_job.is_summary_job
    facts.tells_of_other_jobs = scan.summary_job.tells_of_other_jobs
    facts.unnamed_passes = sum(invocation.unnamed_passes for invocation in collector.invocations)
    facts.unnamed_retries = sum(invocation.unnamed_retries for invocation in collector.invocations)
    if not is_cut_off and not facts.red:
        facts.line_hashes = scan.line_hashes.pack()

    outcomes = collector.outcomes
    parsed = ParsedFile(
        tests=collector.tests,
        outcomes=outcomes,
        seconds=collector.seconds,
        failures=failures,
        cases=Cases(
            passed=outcomes.count(Outcome.PASSED),
            failed=outcomes.count(Outcome.FAILED) + outcomes.count(Outcome.RETRIED),
            skipped=outcomes.count(Outcome.SKIPPED),
        ),
        started_at=cleaner.started_at,
        others_passed=not is_cut_off and _unnamed_tests_passed(collector, failures),
        early_stop=find_early_stop(collector),
        runners=collector.finished_runners(),
        log=facts,
    )
    add_roots(parsed, collector)
    return parsed


def _unnamed_tests_passed(collector: ResultCollector, failures: list[Failure]) -> bool:
    """Return True if the log shows that the job's other tests, which it doesn't name, ran and passed."""
    if collector.overflowed:
        return False
    for failure in failures:
        if failure.test is None:
            return False  # a step that failed for a reason of its own may have kept whole suites from running
    for invocation in collector.invocations:
        if not invocation.is_complete:
            return False
    return any(invocation.unnamed_passes for invocation in collector.invocations)
