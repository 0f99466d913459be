"""What a simulated job leaves behind: pytest's JUnit report and the runner's log. Also a change's diff."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random
from string import Template
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from ingest.demo.ci import TIME_LIMIT, Job, Try
from ingest.demo.schedule import LINT, Pull

_EXIT = "##[error]Process completed with exit code 1."
_OFFLINE_ERROR = (
    "error: Failed to fetch: `https://packages.example.com/simple/django/`",
    "  Caused by: Request failed after 3 retries",
    "  Caused by: dns error: failed to lookup address information: Temporary failure in name resolution",
)
_LINT_ERRORS = (
    "7:21: F401 [*] `decimal.Decimal` imported but unused",
    "112:9: F841 Local variable `previous` is assigned to but never used",
    "1:1: I001 [*] Import block is un-sorted or un-formatted",
)


class _Printed(NamedTuple):
    """What one failure printed, with its ports and ids filled in."""

    trace: str
    stderr: str

    @property
    def message(self) -> str:
        return "\n".join(re.findall(r"^E   (.*)", self.trace, re.MULTILINE))


def files_of(job: Job) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each of the job's files. As in a backfill, a clean job has no log."""
    printed = {}
    for test_try in job.tries:
        if test_try.error:
            printed[test_try.test.name] = _fill_in_error(test_try, job.random)
    if job.tries and not job.hangs:
        yield "junit.xml", _report(job, printed)
    if job.is_red or printed:
        yield "job.log", _log(job, printed)


def diff_of(pull: Pull) -> str:
    """Return a diff that edits one line in each of the pull request's files, below those in any trace."""
    patches = [f"--- a/{path}\n+++ b/{path}\n@@ -200 +200 @@\n-before\n+after\n" for path in pull.files]
    return "".join(patches)


def _fill_in_error(failed: Try, random: Random) -> _Printed:
    test = failed.test
    error = failed.error
    assert error
    values = {
        "pid": random.randint(2000, 9000),
        "id": random.randbytes(5).hex(),
        "small": random.randint(2, 48),
        "matrix": _matrix(random) if "$matrix" in error.trace else "",
    }
    trace = Template(error.trace).substitute(values).strip()
    stderr = Template(error.stderr).substitute(values).strip()
    if not error.hangs:
        trace = f"{test.file}:{test.line}: in {test.name}\n    {error.call}\n{trace}"
    return _Printed(trace, stderr)


def _matrix(random: Random) -> str:
    """Return a long printout of random numbers, whose last row is all `nan`."""
    rows = []
    for _ in range(30):
        rows.append(", ".join(f"{random.random():.8f}" for _ in range(24)))
    rows[-1] = ", ".join(["nan"] * 24)
    return "[[" + "], [".join(rows) + "]]"


def _report(job: Job, printed: dict[str, _Printed]) -> str:
    cases = "".join(_test_case(test_try, printed) for test_try in job.tries)
    suite = f'<testsuite name="pytest" tests="{len(job.tries)}" timestamp="{job.started_at.isoformat()}">'
    return f'<?xml version="1.0" encoding="utf-8"?><testsuites>{suite}{cases}</testsuite></testsuites>'


def _test_case(test_try: Try, printed: dict[str, _Printed]) -> str:
    test = test_try.test
    module = test.file.removesuffix(".py").replace("/", ".")
    head = f'<testcase classname="{module}" name="{test.name}" time="{test_try.seconds:.3f}"'
    if test_try.is_skipped:
        return f'{head}><skipped type="pytest.skip" message="needs Linux" /></testcase>'
    if not test_try.error:
        return f"{head} />"
    if test_try.error.is_retried:
        # pytest-rerunfailures leaves an empty case for the try that failed.
        return f"{head} />{head} />"
    failure = printed[test.name]
    body = f"<failure message={quoteattr(failure.message)}>{escape(failure.trace)}</failure>"
    if failure.stderr:
        body += f"<system-err>{escape(failure.stderr)}</system-err>"
    return f"{head}>{body}</testcase>"


def failed_step(job: Job) -> str:
    if not job.is_red:
        return ""
    if job.is_offline:
        return "Install dependencies"
    if job.name == LINT:
        return "Run ruff"
    return "Run tests"


def _log(job: Job, printed: dict[str, _Printed]) -> str:
    """Return the job's log, with timestamps spread evenly over the job's time."""
    blocks = list(_set_up(job))
    blocks.extend(_steps(job, printed))
    blocks.append("Cleaning up orphan processes")
    lines = "\n".join(blocks).split("\n")
    time_per_line = (job.finished_at - job.started_at) / len(lines)
    stamped = []
    for index, line in enumerate(lines):
        at = job.started_at + time_per_line * index
        stamped.append(f"{at:%Y-%m-%dT%H:%M:%S.%f}0Z {line}\n")
    return "".join(stamped)


def _set_up(job: Job) -> Iterator[str]:
    yield "Current runner version: '2.321.0'"
    if job.host:
        yield f"Runner name: '{job.runner}'\nMachine name: '{job.host}'"
    yield f"Complete job name: {job.name}"
    yield "##[group]Run actions/checkout@v4\nwith:\n  fetch-depth: 1\n##[endgroup]"
    if job.push.pull:
        yield f"HEAD is now at {job.push.sha[-7:]} Merge {job.push.sha} into {job.push.base_sha}"


def _steps(job: Job, printed: dict[str, _Printed]) -> Iterator[str]:
    yield _step("uv sync --locked")
    if job.is_offline:
        yield from _OFFLINE_ERROR
        yield _EXIT
        return
    yield "Resolved 84 packages in 2ms\nInstalled 84 packages in 412ms"
    if job.name == LINT:
        yield _step("uv run ruff check --output-format=concise")
        assert job.push.pull
        yield f"{job.push.pull.files[0]}:{_LINT_ERRORS[job.push.run_id % len(_LINT_ERRORS)]}"
        yield "Found 1 error."
        yield _EXIT
        return
    command = "uv run pytest -v --tb=short -rfR --junitxml=junit.xml"
    if job.host:
        command += " tests/e2e"
    yield _step(command)
    yield from _progress(job, printed)
    if job.hangs:
        yield f"##[error]The action 'Run tests' has timed out after {TIME_LIMIT.seconds // 60} minutes."
        return
    yield from _summary(job, printed)
    if job.is_red:
        yield _EXIT


def _step(command: str) -> str:
    return f"##[group]Run {command}\n{command}\n##[endgroup]"


def _progress(job: Job, printed: dict[str, _Printed]) -> Iterator[str]:
    yield _banner("test session starts")
    yield f"platform {'win32' if job.os == 'windows' else 'linux'} -- Python 3.12.8, pytest-8.3.4"
    yield "plugins: django-4.9.0, randomly-3.16.0, rerunfailures-15.0"
    yield f"collecting ... collected {job.collected} items\n"
    for done, test_try in enumerate(job.tries, 1):
        name = test_try.test.node_id
        percent = f"[{100 * done // job.collected:3}%]"
        if test_try.error and test_try.error.hangs:
            yield f"{name} \n{printed[test_try.test.name].trace}"
            return
        if test_try.error and test_try.error.is_retried:
            yield f"{name} RERUN {percent}"
        yield f"{name} {_outcome(test_try).upper()} {percent}"


def _summary(job: Job, printed: dict[str, _Printed]) -> Iterator[str]:
    failed = [test_try.test for test_try in job.tries if _outcome(test_try) == "failed"]
    retried = [test_try.test for test_try in job.tries if test_try.error and test_try.error.is_retried]
    if failed:
        yield "\n" + _banner("FAILURES")
    for test in failed:
        yield f"{_banner(test.name, '_')}\n{printed[test.name].trace}"
        stderr = printed[test.name].stderr
        if stderr:
            yield f"{_banner('Captured stderr call', '-')}\n{stderr}"
    if retried:
        yield _banner("rerun test summary info")
        for test in retried:
            yield f"RERUN {test.node_id}"
    if failed:
        yield _banner("short test summary info")
        for test in failed:
            first_line = printed[test.name].message.splitlines()[0]
            yield f"FAILED {test.node_id} - {first_line}"
    counts = Counter(sorted(map(_outcome, job.tries)))
    if retried:
        counts["rerun"] = len(retried)
    totals = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    yield _banner(f"{totals} in {sum(test_try.seconds for test_try in job.tries):.2f}s")


def _outcome(test_try: Try) -> str:
    if test_try.is_skipped:
        return "skipped"
    if test_try.error and not test_try.error.is_retried:
        return "failed"
    return "passed"


def _banner(title: str, fill: str = "=") -> str:
    return f" {title} ".center(80, fill)
