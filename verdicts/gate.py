"""Which failures may be let through, by the gate or by the check run. See docs/reference/gate.md.

Whatever we can't account for blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.junit.hidden_failures import FileRunners, find_runners_without_log
from analysis.results import EarlyStop
from analysis.stats.enums import Verdict
from analysis.wording import count
from history.matching.quarantines import QuarantinesInForce
from history.models import Job, Quarantine, Report, Repository, Run
from verdicts.absent_jobs import count_absent_jobs
from verdicts.completeness import missing_tests_reason
from verdicts.display import DisplayVerdict
from verdicts.failures import FailureVerdict, verdicts_in_reports
from verdicts.missing_data import describe_missing_data
from verdicts.phrases import PROBABLY_A_FLAKE
from verdicts.run_detail import RunDetail

FAILS_IN_A_NEW_WAY = "The test is in quarantine, but this is a new way of failing."
EXTEND_THE_QUARANTINE = "It is a known flake too: re-run the job, or add it on the Quarantine page."
STOPPED_EARLY = (
    "The test runner stopped before it had run every test. "
    "Let it go on after a failure: no -x, --bail or --fail-fast, and for cargo --no-fail-fast."
)
HOW_TO_SEND_THE_LOG = (
    "Send the test command's output too, with the runner's usual summary in it: give the command to "
    "the action as `run`, or save its output with `2>&1 | tee tests.log` and add that file."
)


@dataclass(frozen=True)
class SentFiles:
    """What one job sent to the gate."""

    reports: list[Report]  # as stored, with their jobs and attempts
    problems: list[str]  # sentences about the files that couldn't be read or stored
    runners: list[FileRunners]  # of each file that could be read
    step_outcome: str  # of the test step: "success", "failure", or empty if the sender doesn't say


@dataclass(frozen=True)
class GateResult:
    """What the gate makes of one failure."""

    judged: FailureVerdict
    passes: bool
    reason: str  # plain text; it may name another test


@dataclass(frozen=True)
class GateDecision:
    results: Sequence[GateResult]  # those that block first
    # Sentences that say why there may be failures that we haven't seen. They may name files and jobs.
    missing_data: Sequence[str] = ()

    @property
    def passes(self) -> bool:
        return not self.missing_data and not self.blocked

    @property
    def blocked(self) -> list[GateResult]:
        return [result for result in self.results if not result.passes]

    @property
    def let_through(self) -> list[GateResult]:
        """The failures that pass, and would have made the build red."""
        passing = [result for result in self.results if result.passes]
        return [result for result in passing if not result.judged.failure.passed_on_retry]

    @property
    def reason(self) -> str:
        if self.blocked:
            verb = "blocks" if len(self.blocked) == 1 else "block"
            return " ".join([f"{count(len(self.blocked), 'failure')} {verb} the build.", *self.missing_data])
        if self.missing_data:
            return " ".join(self.missing_data)
        if self.let_through:
            return f"{count(len(self.let_through), 'failure')} let through, and nothing else failed."
        if self.results:
            return "Every failure passed on retry."
        return "Nothing failed."


def check_files(repository: Repository, sent: SentFiles, *, trusts_flakes: bool) -> GateDecision:
    """Apply the gate's rule to the files of a job that is still running."""
    failures = verdicts_in_reports(repository, sent.reports)
    results = _check_failures(repository, failures, trusts_flakes=trusts_flakes)
    has_failed = any(not judged.failure.passed_on_retry for judged in failures)

    missing_data = list(sent.problems)
    if not missing_data:
        too_few_tests = missing_tests_reason(repository, sent.reports[0].job, sent.reports)
        if too_few_tests:
            missing_data.append(too_few_tests)
        elif sent.step_outcome == "failure" and not has_failed:
            missing_data.append("The test step failed, but its reports show no failure.")

    # Where a failure blocks anyway, the rest would only distract from it.
    if all(result.passes for result in results):
        if any(report.early_stop == EarlyStop.CERTAIN for report in sent.reports):
            missing_data.append(STOPPED_EARLY)
        if not missing_data and has_failed and sent.step_outcome != "success":
            needs_log = _why_log_is_needed(sent.runners)
            if needs_log:
                missing_data.append(needs_log)
    return GateDecision(results, missing_data)


def check_run(repository: Repository, detail: RunDetail) -> GateDecision:
    """Apply the gate's rule to a whole run that has ended."""
    assessment = detail.assessment
    results = _check_failures(repository, assessment.blocking)
    missing_data = [f"{phrase.capitalize()}." for phrase in describe_missing_data(assessment)]
    # Where a failure blocks anyway, there is no need to look for more that could be missing.
    if all(result.passes for result in results):
        for job in assessment.jobs:
            reason = _why_job_is_incomplete(repository, detail.run, job)
            if reason:
                missing_data.append(reason)
        absent_jobs = count_absent_jobs(detail.run, assessment.jobs)
        if absent_jobs:
            jobs = count(absent_jobs, "job")
            missing_data.append(f"{jobs} that we expected didn't run, perhaps because another job failed.")
    return GateDecision(results, missing_data)


def combine(decisions: Sequence[GateDecision]) -> GateDecision:
    """One decision for several runs."""
    results: list[GateResult] = []
    missing_data = []
    for decision in decisions:
        results += decision.results
        for sentence in decision.missing_data:
            if sentence not in missing_data:
                missing_data.append(sentence)
    return GateDecision(results, missing_data)


def quarantines_of(repository: Repository, failures: Sequence[FailureVerdict]) -> dict[int, Quarantine]:
    """By failure id, the quarantine that lets it through the gate."""
    excusable = [judged for judged in failures if judged.verdict.excuses]
    if not excusable:
        return {}
    return _covering(QuarantinesInForce(repository), excusable)


def _covering(in_force: QuarantinesInForce, failures: Sequence[FailureVerdict]) -> dict[int, Quarantine]:
    return in_force.covering([judged.failure for judged in failures if not judged.is_never_excused])


def _check_failures(
    repository: Repository, failures: Sequence[FailureVerdict], *, trusts_flakes: bool = False
) -> list[GateResult]:
    """Apply the gate's rule to each failure. Those that block come first."""
    if not failures:
        return []
    in_force = QuarantinesInForce(repository)
    quarantines = _covering(in_force, failures)
    results = []
    for judged in failures:
        quarantine = quarantines.get(judged.failure.pk)
        passes, reason = _check_failure(judged, quarantine, trusts_flakes)
        is_test_quarantined = judged.test is not None and in_force.has_test(judged.test.pk)
        if is_test_quarantined and not (passes or quarantine or judged.is_never_excused):
            reason = _not_covered_reason(judged, reason)
        results.append(GateResult(judged, passes, reason))
    return sorted(results, key=lambda result: result.passes)


def _not_covered_reason(judged: FailureVerdict, reason: str) -> str:
    if judged.shown_as is DisplayVerdict.KNOWN_FLAKE:
        return f"{FAILS_IN_A_NEW_WAY} {EXTEND_THE_QUARANTINE}"
    return f"{FAILS_IN_A_NEW_WAY} {reason}"


def _check_failure(
    judged: FailureVerdict, quarantine: Quarantine | None, trusts_flakes: bool
) -> tuple[bool, str]:
    """Return whether the failure passes, and why."""
    if judged.failure.passed_on_retry:
        return True, "It passed on retry."
    if judged.is_never_excused:
        return False, 'Someone marked this "never excuse".'
    if quarantine and not judged.verdict.excuses:
        return False, f"It is quarantined, but the flake doesn't explain this failure. {judged.reason}"
    is_touched = judged.shown_as is DisplayVerdict.TOUCHED_FLAKE
    if quarantine:
        warning = " Its code was changed, so read the error." if is_touched else ""
        return True, f"This way of failing is quarantined until {quarantine.expires_at:%Y-%m-%d}.{warning}"
    if is_touched:
        return False, "It fails like a known flake, but its code was changed: re-run the job."
    if judged.verdict is Verdict.KNOWN_FLAKE and trusts_flakes:
        return True, "It is a known flake, and this gate trusts those."
    if judged.verdict is Verdict.KNOWN_FLAKE:
        return False, "It is a known flake that isn't quarantined: re-run the job."
    if judged.is_probable_flake:
        return False, f"{PROBABLY_A_FLAKE}."
    return False, judged.reason


def _why_job_is_incomplete(repository: Repository, run: Run, job: Job) -> str:
    if not job.is_red:
        return ""
    if job.stop:
        return "A red job was stopped before it finished, so some tests may not have run."
    reports = list(job.reports.filter(error=""))
    too_few_tests = missing_tests_reason(repository, job, reports)
    # We fetch the logs of GitHub's jobs ourselves. Another CI has to send them.
    if too_few_tests or run.from_github:
        return too_few_tests
    return _why_log_is_needed([FileRunners(set(report.runners), report.is_log) for report in reports])


def _why_log_is_needed(files: list[FileRunners]) -> str:
    """Say why these files of a failed test step may not show every failure. Returns "" if they do."""
    runners = find_runners_without_log(files)
    if not runners:
        return ""
    runner = runners[0] or "a runner that we don't know"
    return f"The test step failed, and a report of {runner} can leave out a failure. {HOW_TO_SEND_THE_LOG}"
