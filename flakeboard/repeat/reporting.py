"""Asks the server whether our failures are CI's flake, and reports the counts for a commit."""

import os
import shlex
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

from analysis.redaction import redact
from analysis.repeats.luck import Place
from analysis.repeats.reading import Result
from analysis.stats.rates import Rate
from analysis.wording import one_line
from flakeboard.client.checkout import find_checkout
from flakeboard.client.errors import ClientError
from flakeboard.client.server import Server
from flakeboard.repeat.findings import WAYS_SHOWN, Findings
from flakeboard.repeat.subject import Subject

RETRY_AFTER_SECONDS = (2, 10)  # the counts may have taken an hour, so they are worth a little patience
LONGEST_COMMAND = 1000


def compare_with_ci(server: Server, subject: Subject, findings: Findings) -> None:
    """Add to the findings what the server knows of these failures. They were redacted when they were read."""
    failures = []
    for way in findings.counts.ways_of_failing[:WAYS_SHOWN]:
        example = way.example
        failure = {
            "test": example.test._asdict() if example.test else None,
            "cause": example.cause,
            "text": example.text,
            "message": example.message,
            "exception": example.exception,
        }
        failures.append(failure)
    path = f"repos/{_choose_repository(server, subject.repositories)}/repeats/lookup"
    answer = server.post(path, {"test_id": subject.test_id, "failures": failures})
    findings.in_ci = answer["in_ci"]
    findings.rate_in_ci = Rate(answer["flakes"], answer["runs"])


def _choose_repository(server: Server, candidates: tuple[str, ...]) -> str:
    """Return the first candidate that the server has or, if there are none, the server's only repository."""
    if len(candidates) == 1:
        return candidates[0]
    known = [repository["name"].lower() for repository in server.get("repos")["items"]]
    for name in candidates:
        if name.lower() in known:
            return name
    if len(known) == 1 and not candidates:
        return str(known[0])
    raise ClientError("We can't tell which repository this is: give --repo OWNER/NAME.")


class Reporter:
    """Make it before the repeats start: it raises ClientError at once if they couldn't be reported."""

    def __init__(self, server: Server, repository: str, test_id: int, arguments: list[str]) -> None:
        checkout = find_checkout()
        if checkout is None or not checkout.commit:
            raise ClientError("--report names the commit that was tested: run it in a git checkout.")
        # A file that git doesn't track, such as a new conftest.py, may be what makes the test pass.
        changed = _first_change(checkout.folder, untracked="normal")
        if changed:
            raise ClientError(
                f"The work tree differs from its commit ({changed}): commit, stash or ignore that first."
            )
        self._server = server
        self._checkout = checkout
        self._path = f"repos/{repository}/repeats"
        self._report: dict[str, Any] = {
            "id": str(uuid.uuid4()),
            "test_id": test_id,
            "commit": checkout.commit,
            "place": _place(),
            "command": one_line(redact(shlex.join(arguments)), LONGEST_COMMAND),
        }
        server.post(self._path, self._report, {"dry_run": "true"})

    def send(self, findings: Findings) -> dict[str, Any]:
        """Return what the server says of all the repeats on this commit."""
        results = findings.counts.results
        if findings.stop_signal:
            raise ClientError("The repeats were interrupted.")
        if not findings.counts.has_seen_test:
            raise ClientError("We never saw the test run.")
        checkout = find_checkout(self._checkout.folder)
        if checkout is None or checkout.commit != self._checkout.commit:
            raise ClientError("Another commit was checked out while the test ran.")
        changed = _first_change(checkout.folder, untracked="no")  # tests leave files behind
        if changed:
            raise ClientError(f"The work tree changed while the test ran ({changed}).")

        report = self._report | {
            "passed": results[Result.PASSED],
            "failed": results[Result.FAILED],
            "flakes": findings.flakes,
            "not_run": results[Result.NOT_RUN] + results[Result.UNREAD],
        }
        on_commit: dict[str, Any] = self._post_patiently(report)["items"][0]
        return on_commit

    def _post_patiently(self, report: dict[str, Any]) -> dict[str, Any]:
        """Sending it again is safe, since the server counts each id once."""
        for seconds in RETRY_AFTER_SECONDS:
            try:
                return self._server.post(self._path, report)
            except ClientError as error:
                if error.http_status and error.http_status < 500:
                    raise
            time.sleep(seconds)
        return self._server.post(self._path, report)


def _place() -> Place:
    if os.environ.get("CI", "").lower() in ("", "0", "false"):
        return Place.LAPTOP
    return Place.CI


def _first_change(folder: Path, untracked: str) -> str:
    """Return the path of a file that differs from the checked-out commit, or "" if there is none."""
    command = [
        "git",
        "status",
        "--porcelain",
        f"--untracked-files={untracked}",
        "--ignore-submodules=untracked",
    ]
    status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if status.returncode:
        reason = one_line(status.stderr.decode(errors="replace"))
        raise ClientError(f"Git can't tell whether the work tree is clean: {reason}")
    first_line = status.stdout.decode(errors="replace").partition("\n")[0]
    return one_line(first_line[3:])  # " M shop/pay.py"
