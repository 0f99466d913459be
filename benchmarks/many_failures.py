"""What a report of nothing but failures costs, and for how long storing it keeps other writers waiting.

python -m benchmarks.many_failures [--failures 30000]
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import django
from django.core.management import call_command
from django.db import connection

from benchmarks.measuring import child_seconds
from tests.instances import Instance


def write_report(path: Path, failures: int, *, are_different: bool) -> None:
    cases = []
    for number in range(failures):
        word = "stock"
        if are_different:
            # In letters, because grouping masks numbers.
            word += str(number).translate(str.maketrans("0123456789", "ghijklmnop"))
        trace = f"shop/{word}.py:41: in load_{word}\n    rows[{word}]\nE   LookupError: {word} is missing"
        case = f'<testcase classname="tests.test_shop" name="test_{number}">'
        cases.append(f"{case}<failure>{trace}</failure></testcase>")
    path.write_text(f"<testsuite>{''.join(cases)}</testsuite>")


def import_seconds(folder: Path, failures: int, *, are_different: bool) -> float:
    """Return the CPU time of `flakeboard import` on a database that is already migrated."""
    instance = Instance(folder)
    instance.run("migrate")
    report = folder / "junit.xml"
    write_report(report, failures, are_different=are_different)
    return child_seconds(instance.run, "import", "--repo", "big/suite", report)


@contextmanager
def timing_transactions() -> Iterator[list[float]]:
    """Collect the CPU time from each BEGIN, which takes SQLite's write lock, to the end of its COMMIT."""
    durations = []
    began = 0.0
    commit = connection.commit

    def note_begin(execute, sql, parameters, many, context):
        nonlocal began
        if sql.startswith("BEGIN"):
            began = time.thread_time()
        return execute(sql, parameters, many, context)

    def timed_commit():
        commit()
        durations.append(time.thread_time() - began)

    with connection.execute_wrapper(note_begin), mock.patch.object(connection, "commit", timed_commit):
        yield durations


def transaction_seconds(folder: Path, failures: int) -> list[float]:
    """Import and summarise a report of different failures in this process, and time its transactions."""
    folder.mkdir()
    os.environ.update(FLAKEBOARD_HOME=str(folder), DATABASE_URL="")
    os.environ["DJANGO_SETTINGS_MODULE"] = "flakeboard.settings"
    django.setup()
    call_command("migrate", verbosity=0)
    report = folder / "junit.xml"
    write_report(report, failures, are_different=True)
    with timing_transactions() as durations:
        call_command("import", "--repo", "big/suite", str(report), stdout=io.StringIO())
    return durations


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--failures", type=int, default=30_000, help="in the report whose writes are timed")
    failure_count = parser.parse_args().failures
    with tempfile.TemporaryDirectory() as scratch:
        alike = import_seconds(Path(scratch, "alike"), 5000, are_different=False)
        different = import_seconds(Path(scratch, "different"), 5000, are_different=True)
        print(f"5,000 different failures: {different:.1f} CPU-seconds. One error 5,000 times: {alike:.1f}")
        seconds = transaction_seconds(Path(scratch, "timed"), failure_count)
    print(
        f"{failure_count:,} different failures: {len(seconds)} write transactions, "
        f"the longest {max(seconds):.2f} CPU-seconds, {sum(seconds):.1f} in all"
    )
