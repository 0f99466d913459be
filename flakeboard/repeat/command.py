"""`flakeboard repeat`: its options, and its steps in order."""

import json
import math
import os
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from analysis.repeats.counting import RepeatCounts
from analysis.repeats.luck import MOST_REPEATS
from analysis.repeats.reading import Result, WantedTest, read_repeat
from analysis.wording import one_line
from flakeboard.client import terminal
from flakeboard.client.errors import ClientError
from flakeboard.client.server import Server
from flakeboard.repeat.findings import CANNOT_TELL, Findings, as_json, as_text
from flakeboard.repeat.processes import Children
from flakeboard.repeat.reporting import Reporter, compare_with_ci
from flakeboard.repeat.running import Plan, run_repeats
from flakeboard.repeat.subject import Subject, ask_to_run, find_subject

DEFAULT_TIMEOUT = 600
MOST_JOBS = 256
# If the test is missing from this many first runs, the command is wrong, and hundreds more won't help.
GIVE_UP_AFTER = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "flakeboard repeat [OPTIONS] [TEST] [-- COMMAND...]"
    parser.epilog = f"Exit status: 0 if all runs passed, 1 if one failed, {CANNOT_TELL} if we can't tell."
    parser.set_defaults(after_dashes=[])
    add = parser.add_argument
    add("test", nargs="?", metavar="TEST", help="a test's id or a unique part of its name, as for `brief`")
    add("--repo", default="", metavar="OWNER/NAME", help="the repository (default: this checkout's)")
    add(
        "-n",
        "--times",
        type=_times,
        metavar="N",
        help="how many runs (default: 20, or as many as it takes to see TEST flake)",
    )
    add("-j", "--jobs", type=_jobs, default=1, metavar="N", help="do this many runs at once")
    add("--load", action="store_true", help="keep every CPU busy, as on a crowded CI machine")
    add("-x", "--until-failure", action="store_true", help="stop at the first failure")
    add(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="end a run after this long, and count it as failed (default: %(default)s)",
    )
    add(
        "--junit",
        type=Path,
        metavar="PATH",
        help="also read the JUnit report, or folder, that COMMAND writes",
    )
    add("--logs", type=Path, metavar="FOLDER", help="where to keep logs (default: a temporary folder)")
    add("--report", action="store_true", help="send TEST's counts to the server, for the checked-out commit")
    add("-y", "--yes", action="store_true", help="run TEST's command without asking")
    add("--json", action="store_true", help="print the result as JSON")


def run(options: Namespace) -> int:
    try:
        return _repeat(options)
    except ClientError as error:
        error.exit_status = CANNOT_TELL  # 1 would say that the test failed
        raise


def _repeat(options: Namespace) -> int:
    _check_options(options)
    subject = find_subject(options.test, options.repo, options.after_dashes)
    reporter = _prepare_report(subject) if options.report else None
    plan = Plan(
        arguments=subject.arguments,
        folder=subject.folder,
        times=options.times or subject.times,
        jobs=options.jobs,
        timeout=options.timeout,
        junit=options.junit,
    )
    if not options.after_dashes:
        ask_to_run(plan, has_agreed=options.yes)

    findings = _run_and_count(plan, subject.wanted, options)
    try:
        if not findings.stop_signal:
            _ask_server(subject, findings)
        if reporter:
            findings.reported = reporter.send(findings)
    except ClientError as error:
        terminal.write(f"Nothing was reported. {error}", sys.stderr)
        return findings.exit_status or CANNOT_TELL
    finally:
        terminal.write(json.dumps(as_json(findings)) if options.json else as_text(findings))
    return findings.exit_status


def _check_options(options: Namespace) -> None:
    if not options.test and not options.after_dashes:
        raise ClientError("Name a test, or give a command: flakeboard repeat -- pytest tests/test_pay.py")
    if options.report and not options.test:
        raise ClientError("--report needs to know the test: flakeboard repeat TEST --report -- COMMAND")
    if options.junit and options.jobs > 1:
        raise ClientError("With --jobs, the runs would overwrite each other's reports: leave out --junit.")


def _prepare_report(subject: Subject) -> Reporter:
    server = Server.from_environment()
    if server is None:
        raise ClientError("--report needs a server: set FLAKEBOARD_SERVER and FLAKEBOARD_TOKEN.")
    assert subject.test_id is not None
    return Reporter(server, subject.repositories[0], subject.test_id, subject.arguments)


def _ask_server(subject: Subject, findings: Findings) -> None:
    """Without a server the counts are still good, so its errors are only mentioned."""
    if not findings.counts.ways_of_failing and not subject.wanted:
        return
    try:
        server = Server.from_environment()
        if server:
            compare_with_ci(server, subject, findings)
    except ClientError as error:
        terminal.write(f"We can't compare this with CI. {error}", sys.stderr)


def _run_and_count(plan: Plan, wanted: WantedTest | None, options: Namespace) -> Findings:
    counts = RepeatCounts()
    log_folder = _make_log_folder(options.logs)
    try:
        with Children() as children, _progress_bar() as bar:
            task = bar.add_task("", total=plan.times)
            if options.load:
                children.start_cpu_load(os.cpu_count() or 1)
            for execution in run_repeats(plan, children, log_folder):
                counts.add(read_repeat(execution, wanted), execution.log)
                if execution.log not in counts.logs:
                    execution.log.unlink()
                bar.update(task, advance=1, description=f"{counts.results[Result.FAILED]} failed")
                if options.until_failure and counts.results[Result.FAILED]:
                    break
                if wanted and counts.runs == GIVE_UP_AFTER and not counts.has_seen_test:
                    break
    except OSError as error:
        name = one_line(str(error.filename or plan.arguments[0]))
        raise ClientError(f"Can't repeat the command: {name}: {error.strerror}.") from None
    finally:
        _delete_logs(log_folder, keep=counts.logs)
    return Findings(counts, plan.times, wanted, children.stop_signal)


def _make_log_folder(parent: Path | None) -> Path:
    """Return a new folder that only this user can read, since a log may hold secrets."""
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="flakeboard-repeat-", dir=parent))
    except OSError as error:
        raise ClientError(f"Can't make a folder for the logs ({error.strerror}): check --logs.") from None


def _delete_logs(folder: Path, keep: set[Path]) -> None:
    with suppress(OSError):
        for log in set(folder.iterdir()) - keep:
            log.unlink()
        if not keep:
            folder.rmdir()


def _progress_bar() -> Progress:
    return Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def _times(text: str) -> int:
    return _whole_number(text, MOST_REPEATS)


def _jobs(text: str) -> int:
    return _whole_number(text, MOST_JOBS)


def _whole_number(text: str, most: int) -> int:
    with suppress(ValueError):
        if 1 <= int(text) <= most:
            return int(text)
    raise ArgumentTypeError(f"must be a whole number from 1 to {most:,}")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError("must be a number of seconds above 0")
