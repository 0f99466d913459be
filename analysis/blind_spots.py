"""Says what a job's output doesn't show us, and which flag would mend that."""

from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.junit.hidden_failures import FileRunners, find_runners_without_log

_SEND_A_REPORT = "Have the runner write JUnit XML, and upload that as an artifact or with our action."
# Code is between backticks.
_TO_NAME_PASSES = {
    "ant": 'Add `<formatter type="xml"/>` to the `junit` task, and upload its reports.',
    "cargo": "Run `cargo test` without `-q`.",
    "dotnet": 'Add `--logger "console;verbosity=normal"` to `dotnet test`.',
    "go": "Add `-v` to `go test`, or `--format testname` to gotestsum.",
    "gradle": "Upload Gradle's `build/test-results`, or add `passed` and `skipped` to `testLogging.events`.",
    "gtest": "Leave out `--gtest_brief`.",
    "jest": "Add `--verbose` to Jest.",
    "maven": "Upload Maven's `target/surefire-reports`.",
    "minitest": "Add `--verbose` to Minitest, or `TESTOPTS=-v` to Rake.",
    "mocha": "Give Mocha `--reporter spec`.",
    "nextest": "Add `--status-level pass` to nextest.",
    "phpunit": "Add `--log-junit junit.xml` to PHPUnit, and upload that file.",
    "playwright": "Give Playwright `--reporter=list`.",
    "pytest": "Run pytest with `-v`, and without `-q`.",
    "rspec": "Add `--format RspecJunitFormatter --out junit.xml` to RSpec, and upload that file.",
    "unittest": "Add `-v` to unittest, or `-v 2` to Django's `test`.",
    "vitest": "Give Vitest `--reporter=verbose`.",
}
_TO_PRINT_TRACES = {
    "ctest": "Add `--output-on-failure` to CTest.",
    "gradle": "Upload Gradle's `build/test-results`, or set `testLogging.exceptionFormat` to `full`.",
    "maven": "Upload Maven's `target/surefire-reports`.",
    "pytest": "Run pytest with `--tb=short`.",
}


class BlindSpot(NamedTuple):
    problem: str
    cure: str


NO_TESTS = BlindSpot(
    "We see no test results, which is right for a job that only builds or lints.",
    f"If it runs tests, we can't read their output. {_SEND_A_REPORT}",
)
NO_LOG = BlindSpot(
    "GitHub had no log for us, and there is no report.",
    "Logs expire, so new runs will show more. If they don't, check that we may read Actions.",
)
UNREADABLE_REPORT = BlindSpot("One of its files couldn't be read.", "The run's page says which, and why.")
NO_JOB = BlindSpot(
    "We can't tell which job made this artifact, so its passes can't prove that a failure was a flake.",
    "Use `actions/upload-artifact@v4` or later, or put the job's matrix values in the artifact's name.",
)
UNNAMED_RETRIES = BlindSpot(
    "It retries tests without naming them, so those flakes are hidden from us.", "Add `-rfER` to pytest."
)
_NAMES_ONLY_FAILURES = (
    "Its log names only the tests that fail, so the others aren't listed and have no durations."
)
_NO_TRACES = "Its failures print nothing to tell them apart, so none can be excused as a known flake."
_NO_OUTPUT = "We get its report but not its output, so an error outside the tests may go unseen."


@dataclass
class JobOutput:
    """What we got from a recent job."""

    files: list[FileRunners] = field(default_factory=list)  # those that could be read
    has_tests: bool = False
    is_quiet: bool = False  # some passes have no name, in the log or in a report
    is_log_missing: bool = False
    is_uploaded: bool = False  # so its log comes only if its sender sends it
    is_matched: bool = True  # False for an artifact that fits no job
    has_unreadable_file: bool = False
    has_unnamed_retries: bool = False
    has_only_generic_failures: bool = False


def find_blind_spots(output: JobOutput) -> list[BlindSpot]:
    spots = []
    if output.has_unreadable_file:
        spots.append(UNREADABLE_REPORT)
    if not output.has_tests:
        return spots or [NO_LOG if output.is_log_missing else NO_TESTS]
    if not output.is_matched:
        return [*spots, NO_JOB]

    runners = set()
    for file in output.files:
        if file.is_log:
            runners |= file.runners
    if output.is_quiet:
        spots.append(BlindSpot(_NAMES_ONLY_FAILURES, _cure(_TO_NAME_PASSES, runners)))
    if output.has_unnamed_retries:
        spots.append(UNNAMED_RETRIES)
    if output.has_only_generic_failures:
        spots.append(BlindSpot(_NO_TRACES, _cure(_TO_PRINT_TRACES, runners)))
    if output.is_uploaded and any(find_runners_without_log(output.files)):
        spots.append(BlindSpot(_NO_OUTPUT, "Send the runner's output too, as our action's `run` input does."))
    return spots


def _cure(cures: dict[str, str], runners: set[str]) -> str:
    return " ".join(cures[runner] for runner in sorted(runners) if runner in cures) or _SEND_A_REPORT
