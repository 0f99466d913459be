"""The logs and reports in tests/fixtures/runners, and logs as a step of a job."""

from pathlib import Path
from textwrap import dedent

from analysis.junit import read_report
from tests.analysis.logs.jobs import EXIT, job, read, step

FIXTURES = Path(__file__).parents[3] / "fixtures" / "runners"
LOGS = sorted(str(path.relative_to(FIXTURES).as_posix()) for path in FIXTURES.glob("*/*.log"))
TIMED_OUT = "##[error]The action 'Test' has timed out after 10 minutes."


def printed(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def reports(pattern):
    readings = []
    for path in sorted(FIXTURES.glob(pattern)):
        with path.open("rb") as stream:
            readings.append(read_report(stream))
    return readings


def ended(output, *ending):
    # ⇥ stands for a tab, so that it can be seen.
    return read(job(step("make test", dedent(output).replace("⇥", "\t"), *ending)))


def red(output):
    return ended(output, EXIT)


def green(output):
    return ended(output)


def hung(output):
    return ended(output, TIMED_OUT)


def failed(reading):
    """The keys of the failed tests, with the cause in place of a failure that has no test."""
    return [f.test.key if f.test else f.cause for f in reading.failures if not f.passed_on_retry]


def flaked(reading):
    return [f.test.key for f in reading.failures if f.passed_on_retry]
