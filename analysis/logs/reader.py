"""Reads a job's log, or any console output, into a `ParsedFile`."""

from typing import BinaryIO

from analysis.logs.blame import blame
from analysis.logs.decoding import Decoder
from analysis.logs.early_stops import apply_fail_fast_options, find_early_stop
from analysis.logs.prefixes import Prefixes
from analysis.logs.scan import Scan
from analysis.results import Cases, Cause, Failure, NotTestOutput, Outcome, ParsedFile


def read_log(stream: BinaryIO, *, stopped: Cause | None = None, failed: bool | None = None) -> ParsedFile:
    """`stopped` is why GitHub says the job was ended: TIMEOUT, RUNNER or CANCELLED.

    `failed` is the job's conclusion. Where it is known, it outranks what the log seems to say.
    """
    decoder, scan = Decoder(stream), Scan()
    scan.read(map(Prefixes().strip, decoder.blocks()))
    apply_fail_fast_options(scan.collector)
    failures = blame(scan, stopped=stopped, failed=None if stopped and not failed else failed)
    collector, facts = scan.collector, scan.facts.found
    if failed is None and not (failures or collector.invocations or scan.is_framed):
        raise NotTestOutput("Found no test results, job steps or errors in this text.")
    facts.red = any(not failure.passed_on_retry for failure in failures)
    facts.is_summary_job = scan.summary_job.is_summary_job
    is_whole = scan.reached_clean_up or not scan.is_framed or failed is not None or bool(scan.failed_steps)
    if is_whole and not facts.red:
        facts.line_hashes = scan.line_hashes.packed()
    facts.unnamed_passes = sum(invocation.unnamed_passes for invocation in collector.invocations)
    outcomes = collector.outcomes
    return ParsedFile(
        tests=collector.tests,
        outcomes=outcomes,
        seconds=collector.seconds,
        failures=failures,
        cases=Cases(
            passed=outcomes.count(Outcome.PASSED),
            failed=outcomes.count(Outcome.FAILED) + outcomes.count(Outcome.RETRIED),
            skipped=outcomes.count(Outcome.SKIPPED),
        ),
        started_at=decoder.started_at,
        others_passed=is_whole and _others_passed(scan, failures),
        early_stop=find_early_stop(collector),
        runners={invocation.runner for invocation in collector.invocations if invocation.finished},
        log=facts,
    )


def _others_passed(scan: Scan, failures: list[Failure]) -> bool:
    invocations = scan.collector.invocations
    # A step that failed for a reason of its own may have kept whole suites from running.
    return (
        not scan.collector.overflowed
        and all(failure.test for failure in failures)
        and all(invocation.is_complete for invocation in invocations)
        and any(invocation.unnamed_passes for invocation in invocations)
    )
