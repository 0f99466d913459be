"""Runs the command again and again, and yields each run once it has ended."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from analysis.files import walk
from analysis.limits import LOG_BYTES, MB
from analysis.repeats.reading import Execution
from flakeboard.repeat.processes import GRACE_SECONDS, Children, Process

POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Plan:
    arguments: list[str]
    folder: Path
    times: int
    jobs: int  # how many run at once
    timeout: float  # for each, in seconds
    junit: Path | None  # a report that the command writes, or a folder of them


@dataclass
class _Running:
    process: Process
    log: Path
    deadline: float
    older_reports: dict[Path, int]
    ended_because: str = ""


def run_repeats(plan: Plan, children: Children, log_folder: Path) -> Iterator[Execution]:
    """Stops early if we are told to stop. What is running then isn't yielded, as it shows nothing."""
    running: list[_Running] = []
    started = 0
    while (running or started < plan.times) and not children.stop_signal:
        if started < plan.times and len(running) < plan.jobs:
            started += 1
            running.append(_start(plan, children, log_folder / f"run-{started}.log"))
            continue
        time.sleep(POLL_SECONDS)
        for run in list(running):
            if _is_over(run, plan, children):
                running.remove(run)
                exit_status = children.end(run.process)
                yield Execution(run.log, exit_status, run.ended_because, _new_reports(run, plan))


def _start(plan: Plan, children: Children, log: Path) -> _Running:
    older_reports = _report_times(plan)
    with log.open("wb") as output:
        process = children.start(plan.arguments, output, plan.folder)
    return _Running(process, log, time.monotonic() + plan.timeout, older_reports)


def _is_over(run: _Running, plan: Plan, children: Children) -> bool:
    """True if it has exited or must now be killed. One that passes a limit is first interrupted."""
    if run.process.poll() is not None:
        return True
    if run.log.stat().st_size > LOG_BYTES:
        run.ended_because = f"We ended the command after {LOG_BYTES // MB} MB of output."
        return True
    if time.monotonic() < run.deadline:
        return False
    if run.ended_because:
        return True
    run.ended_because = f"The command was still running after {plan.timeout:g} s, so we ended it."
    run.deadline = time.monotonic() + GRACE_SECONDS
    children.interrupt(run.process)
    return False


def _new_reports(run: _Running, plan: Plan) -> list[Path]:
    """Return the reports that this run wrote. An older one would pass for a test that never ran."""
    reports = []
    for path, written_at in _report_times(plan).items():
        if run.older_reports.get(path) != written_at:
            reports.append(path)
    return reports


def _report_times(plan: Plan) -> dict[Path, int]:
    if plan.junit is None or not plan.junit.exists():
        return {}
    return {path: path.stat().st_mtime_ns for path in walk([plan.junit])}
