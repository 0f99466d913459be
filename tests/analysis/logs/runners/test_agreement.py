"""One run gives the same tests and fingerprints from its log as from its report."""

import pytest

from analysis.grouping import compute_signature
from analysis.results import Outcome
from tests.analysis.logs.runners.samples import printed, red, reports

NODE_FILE = "/home/runner/work/shop/shop/test/tax.test.js"
# The log, its report, and the tests whose failures one of them says less about. See the fixtures' README.
RUNS = [
    ("maven/default.log", "maven/TEST-*.xml", ()),
    ("maven/rerun.log", "maven/rerun.xml", ()),
    ("gradle/full.log", "gradle/TEST-*.xml", ()),
    ("jest/default.log", "jest/report-with-files.xml", ()),
    ("jest/verbose.log", "jest/report-with-files.xml", ()),
    ("jest/github.log", "jest/report-with-files.xml", ()),
    ("jest/bail.log", "jest/report.xml", ()),
    ("vitest/default.log", "vitest/report.xml", ()),
    ("vitest/verbose.log", "vitest/report.xml", ()),
    ("vitest/projects.log", "vitest/report.xml", ()),
    ("mocha/spec.log", "mocha/report-xunit.xml", ()),
    ("mocha/dot.log", "mocha/report.xml", ()),
    ("playwright/list.log", "playwright/report.xml", ()),
    ("playwright/dot.log", "playwright/report.xml", ()),
    ("playwright/github.log", "playwright/report.xml", ()),
    ("node/spec.log", "node/report.xml", (NODE_FILE,)),
    ("node/tap.log", "node/report.xml", (NODE_FILE,)),
    ("go/verbose.log", "go/report.xml", ()),
    ("go/gotestsum.log", "go/report.xml", ()),
    ("go/json.log", "go/report.xml", ()),
    ("cargo/nextest.log", "cargo/nextest.xml", ()),
    ("rspec/progress.log", "rspec/report.xml", ()),
    ("rspec/documentation.log", "rspec/report.xml", ()),
    ("phpunit/default.log", "phpunit/report.xml", ()),
    ("dotnet/default.log", "dotnet/report.xml", ()),
    ("dotnet/normal.log", "dotnet/report.xml", ()),
    ("ctest/output.log", "ctest/report.xml", ("waits_for_payment",)),
    ("gtest/default.log", "gtest/report.xml", ()),
]


def fingerprints(readings, by=lambda test: test.key):
    """Of the lasting failures."""
    failures = [f for reading in readings for f in reading.failures if not f.passed_on_retry]
    return {by(f.test): compute_signature(f).fingerprint for f in failures}


def keys(readings, *outcomes):
    tries = (pair for reading in readings for pair in zip(reading.tests, reading.outcomes, strict=True))
    return {test.key for test, outcome in tries if outcome in outcomes}


@pytest.mark.parametrize(("log", "report", "unlike"), RUNS)
def test_failures_have_the_same_keys_and_fingerprints(log, report, unlike):
    from_log, from_report = fingerprints([red(printed(log))]), fingerprints(reports(report))

    assert from_log.keys() == from_report.keys() != set()
    assert {key for key in from_log if from_log[key] != from_report[key]} == set(unlike)


@pytest.mark.parametrize(("log", "report", "_unlike"), RUNS)
def test_the_log_names_no_test_or_pass_that_the_report_lacks(log, report, _unlike):
    from_log, from_report = [red(printed(log))], reports(report)

    assert keys(from_log, *Outcome) <= keys(from_report, *Outcome)
    assert keys(from_log, Outcome.PASSED) <= keys(from_report, Outcome.PASSED)


@pytest.mark.parametrize(
    ("log", "report"),
    [
        ("minitest/default.log", "minitest/report.xml"),
        ("minitest/verbose.log", "minitest/report.xml"),
        ("minitest/spec.log", "minitest/report.xml"),
    ],
)
def test_fingerprints_agree_where_only_one_side_has_the_whole_name(log, report):
    from_log, from_report = (
        fingerprints(readings, by=lambda test: test.title)
        for readings in ([red(printed(log))], reports(report))
    )

    assert from_log == from_report != {}


def test_gradles_short_format_has_the_keys_and_exceptions_of_its_report():
    def exceptions(readings):
        return {f.test.key: compute_signature(f).exception for reading in readings for f in reading.failures}

    assert exceptions([red(printed("gradle/short.log"))]) == exceptions(reports("gradle/TEST-*.xml"))


@pytest.mark.parametrize(
    ("log", "report"), [("maven/rerun.log", "maven/rerun.xml"), ("cargo/nextest.log", "cargo/nextest.xml")]
)
def test_a_pass_on_retry_has_the_same_fingerprint(log, report):
    from_log, from_report = (
        [(f.test.key, compute_signature(f).fingerprint) for f in reading.failures if f.passed_on_retry]
        for reading in (red(printed(log)), *reports(report))
    )

    assert from_log == from_report != []
