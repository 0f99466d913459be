"""What a simulated job leaves behind: pytest's JUnit report and the runner's log."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random
from string import Template
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from ingest.demo.ci import TIME_LIMIT, Job, Try
from ingest.demo.schedule import LINT

_EXIT = "##[error]Process completed with exit code 1."
_OFFLINE = (
    "error: Failed to fetch: `https://packages.example.com/simple/django/`",
    "  Caused by: Request failed after 3 retries",
    "  Caused by: dns error: failed to lookup address information: Temporary failure in name resolution",
)
_FINDINGS = (
    "shop/cart/basket.py:7:21: F401 [*] `decimal.Decimal` imported but unused",
    "shop/orders/views.py:112:9: F841 Local variable `previous` is assigned to but never used",
    "shop/api/schemas.py:1:1: I001 [*] Import block is un-sorted or un-formatted",
)


class _Printed(NamedTuple):
    """One failure, with its ports and ids filled in."""

    trace: str
    stderr: str

    @property
    def message(self) -> str:
        return "\n".join(re.findall(r"^E   (.*)", self.trace, re.MULTILINE))


def files_of(job: Job) -> Iterator[tuple[str, str]]:
    """Names and contents. As in a backfill, the log of a job in which nothing failed is left unread."""
    printed = {each.test.name: _print(each, job.random) for each in job.tries if each.error}
    if job.tries and not job.hangs:
        yield "junit.xml", _report(job, printed)
    if job.is_red or printed:
        yield "job.log", _log(job, printed)


def _print(failed: Try, random: Random) -> _Printed:
    test, error = failed.test, failed.error
    assert error
    values = {
        "pid": random.randint(2000, 9000),
        "id": random.randbytes(5).hex(),
        "small": random.randint(2, 48),
        "matrix": _matrix(random) if "$matrix" in error.trace else "",
    }
    frame = "" if error.hangs else f"{test.file}:{test.line}: in {test.name}\n    {error.call}\n"
    trace, stderr = (Template(text).substitute(values).strip() for text in (error.trace, error.stderr))
    return _Printed(frame + trace, stderr)


def _matrix(random: Random) -> str:
    rows = [[f"{random.random():.8f}" for _ in range(24)] for _ in range(30)]
    rows[-1] = ["nan"] * 24
    return "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"


def _report(job: Job, printed: dict[str, _Printed]) -> str:
    cases = []
    for test, seconds, error, is_skipped in job.tries:
        module = test.file.removesuffix(".py").replace("/", ".")
        head = f'<testcase classname="{module}" name="{test.name}" time="{seconds:.3f}"'
        if is_skipped:
            cases.append(f'{head}><skipped type="pytest.skip" message="needs Linux" /></testcase>')
        elif error and not error.is_retried:
            failure = printed[test.name]
            body = f"<failure message={quoteattr(failure.message)}>{escape(failure.trace)}</failure>"
            stderr = f"<system-err>{escape(failure.stderr)}</system-err>" if failure.stderr else ""
            cases.append(f"{head}>{body}{stderr}</testcase>")
        else:
            # pytest-rerunfailures leaves an empty case for the try that failed.
            cases += [f"{head} />"] * (2 if error else 1)
    suite = f'<testsuite name="pytest" tests="{len(job.tries)}" timestamp="{job.started_at.isoformat()}">'
    return (
        f'<?xml version="1.0" encoding="utf-8"?><testsuites>{suite}{"".join(cases)}</testsuite></testsuites>'
    )


def failed_step(job: Job) -> str:
    if not job.is_red:
        return ""
    return "Install dependencies" if job.is_offline else "Run ruff" if job.name == LINT else "Run tests"


def _log(job: Job, printed: dict[str, _Printed]) -> str:
    """Its lines are spread evenly over the job's time."""
    lines = "\n".join([*_set_up(job), *_work(job, printed), "Cleaning up orphan processes"]).split("\n")
    tick = (job.finished_at - job.started_at) / len(lines)
    return "".join(
        f"{job.started_at + tick * place:%Y-%m-%dT%H:%M:%S.%f}0Z {line}\n" for place, line in enumerate(lines)
    )


def _set_up(job: Job) -> Iterator[str]:
    yield "Current runner version: '2.321.0'"
    if job.host:
        yield f"Runner name: '{job.runner}'\nMachine name: '{job.host}'"
    yield f"Complete job name: {job.name}"
    yield "##[group]Run actions/checkout@v4\nwith:\n  fetch-depth: 1\n##[endgroup]"
    if job.push.pull:
        yield f"HEAD is now at {job.push.sha[-7:]} Merge {job.push.sha} into {job.push.base_sha}"


def _work(job: Job, printed: dict[str, _Printed]) -> Iterator[str]:
    yield _step("uv sync --locked")
    if job.is_offline:
        yield from (*_OFFLINE, _EXIT)
        return
    yield "Resolved 84 packages in 2ms\nInstalled 84 packages in 412ms"
    if job.name == LINT:
        yield _step("uv run ruff check --output-format=concise")
        yield from (_FINDINGS[job.push.run_id % len(_FINDINGS)], "Found 1 error.", _EXIT)
        return
    yield _step(f"uv run pytest -v --tb=short -rfR --junitxml=junit.xml{' tests/e2e' if job.host else ''}")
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
    yield _rule("test session starts")
    yield f"platform {'win32' if job.os == 'windows' else 'linux'} -- Python 3.12.8, pytest-8.3.4"
    yield "plugins: django-4.9.0, randomly-3.16.0, rerunfailures-15.0"
    yield f"collecting ... collected {job.collected} items\n"
    for done, each in enumerate(job.tries, 1):
        name, share = each.test.node_id, f"[{100 * done // job.collected:3}%]"
        if each.error and each.error.hangs:
            yield f"{name} \n{printed[each.test.name].trace}"
            return
        if each.error and each.error.is_retried:
            yield f"{name} RERUN {share}"
        yield f"{name} {_outcome(each).upper()} {share}"


def _summary(job: Job, printed: dict[str, _Printed]) -> Iterator[str]:
    failed = [each.test for each in job.tries if _outcome(each) == "failed"]
    retried = [each.test for each in job.tries if each.error and each.error.is_retried]
    if failed:
        yield "\n" + _rule("FAILURES")
    for test in failed:
        yield f"{_rule(test.name, '_')}\n{printed[test.name].trace}"
        if stderr := printed[test.name].stderr:
            yield f"{_rule('Captured stderr call', '-')}\n{stderr}"
    if retried:
        yield _rule("rerun test summary info")
        yield from (f"RERUN {test.node_id}" for test in retried)
    if failed:
        yield _rule("short test summary info")
        yield from (f"FAILED {it.node_id} - {printed[it.name].message.splitlines()[0]}" for it in failed)
    counts = Counter(sorted(map(_outcome, job.tries))) + Counter(rerun=len(retried))
    totals = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    yield _rule(f"{totals} in {sum(each.seconds for each in job.tries):.2f}s")


def _outcome(each: Try) -> str:
    return (
        "skipped" if each.is_skipped else "failed" if each.error and not each.error.is_retried else "passed"
    )


def _rule(title: str, fill: str = "=") -> str:
    return f" {title} ".center(80, fill)
