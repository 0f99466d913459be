"""A job, with the log and the report that pytest would leave on a GitHub runner."""

import io
import zipfile
from dataclasses import dataclass, field
from datetime import datetime
from xml.sax.saxutils import escape, quoteattr

TIMED_OUT = "The job running on runner r1 has exceeded the maximum execution time of 20 minutes."
SUPERSEDED = "Canceling since a higher priority waiting request for 'ci-7' exists"
FAIL_FAST = 'The strategy configuration was canceled because "test._3_11" failed'
RUNNER_LOST = "The self-hosted runner: r1 lost communication with the server."
NO_RUNNER = "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s"
UNPAID = "The job was not started because your account is locked due to a billing issue."


@dataclass
class Job:
    name: str
    results: dict | None  # a test's name to None (passed) or its trace; None for a job without tests
    conclusion: str | None  # None while it runs
    artifacts: dict = field(default_factory=dict)  # name to bytes
    annotation: str = ""
    log: bytes | int | None = None  # its own text, or the status that asking for it gets
    names_artifacts: bool = True  # old versions of the upload action print no id
    is_killed: bool = False  # no step failed, and one never ended
    has_runner: bool = True  # without one it has no steps either
    labels: tuple = ("ubuntu-latest",)
    seconds: int = 60
    starts_after: int = 1

    id: int = 0
    started: datetime | None = None
    artifact_ids: list = field(default_factory=list)
    is_copy: bool = False


def job(name="test", results=None, *, report=True, **fields):
    """It fails if a test does, unless `conclusion` says otherwise. With `report`, it uploads one."""
    fields.setdefault("conclusion", "failure" if any((results or {}).values()) else "success")
    if results and report and "artifacts" not in fields:
        fields["artifacts"] = {f"junit-{name}": zipped({"junit.xml": junit(results, name)})}
    return Job(name, results, **fields)


def never_started(name="test", conclusion="failure", **fields):
    """A real job that no runner took. It keeps its labels."""
    return job(name, conclusion=conclusion, has_runner=False, log=404, **fields)


def published_check(name="Test Results", conclusion="failure"):
    """A check run that an action made. GitHub lists it among the jobs."""
    return never_started(name, conclusion, labels=(), seconds=0, starts_after=59)


def junit(results, host="runner"):
    cases = "".join(
        f'<testcase classname="tests.test_shop" name={quoteattr(name)} time="0.25">'
        f"{f'<failure>{escape(trace)}</failure>' if trace else ''}</testcase>"
        for name, trace in results.items()
    )
    suite = f'<testsuite name="pytest" hostname={quoteattr(host)}>{cases}</testsuite>'
    return f"<testsuites>{suite}</testsuites>".encode()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def log_of(job, run):
    if job.log is not None:
        return job.log
    lines = ["Current runner version: '2.328.0'"]
    merged = [f"HEAD is now at 1a2b3c4 Merge {run.sha} into {run.base_sha}"] if run.base_sha else []
    lines += _step("actions/checkout@v4", merged)
    lines += _step("pytest", _pytest(job.results)) if job.results else _step("make check", ["Checking"])
    if job.conclusion == "failure":
        lines.append("##[error]Process completed with exit code 1.")
    elif job.conclusion == "cancelled":
        lines.append("##[error]The operation was canceled.")
    for name, id in zip(job.artifacts, job.artifact_ids, strict=True):
        told = f" Final size is 700 bytes. Artifact ID is {id}" if job.names_artifacts else ""
        lines += _step(
            "actions/upload-artifact@v4", [f"Artifact {name} has been successfully uploaded!{told}"]
        )
    lines += ["Post job cleanup.", "Cleaning up orphan processes"]
    stamp = f"{job.started:%Y-%m-%dT%H:%M:%S}.0000000Z"
    return ("\ufeff" + "".join(f"{stamp} {line}\n" for line in lines)).encode()


def _step(command, output):
    return [f"##[group]Run {command}", "##[endgroup]", *output]


def _pytest(results):
    failed = {name: trace for name, trace in results.items() if trace}
    lines = [" test session starts ".center(80, "="), f"collected {len(results)} items", ""]
    lines += [f"tests/test_shop.py {''.join('F' if trace else '.' for trace in results.values())} [100%]", ""]
    if failed:
        lines.append(" FAILURES ".center(80, "="))
        for name, trace in failed.items():
            lines += [f" {name} ".center(max(80, len(name) + 8), "_"), *trace.splitlines()]
        lines.append(" short test summary info ".center(80, "="))
        lines += [f"FAILED tests/test_shop.py::{name}" for name in failed]
    counts = {"failed": len(failed), "passed": len(results) - len(failed)}
    summary = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    return [*lines, f" {summary} in 1.00s ".center(80, "=")]
