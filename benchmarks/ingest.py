"""JUnit ingest from file to summaries: its cost beside a bare XML scan, its disk, and its growth.

python -m benchmarks.ingest [--runs 300] [--flakebox PATH]
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from xml.parsers import expat

from benchmarks.generator import TESTS, write_history, write_report
from benchmarks.measuring import child_seconds
from tests.instances import Instance

IN_A_WORKER = """
import sys, time
from django.core.management import call_command
for file in {files!r}:
    started = time.process_time()
    call_command("import", "--repo", "big/suite", file, stdout=sys.stderr)
    print(time.process_time() - started)
"""


def scan_seconds(files):
    started = time.process_time()
    for file in files:
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda name, attributes: None
        parser.Parse(file.read_bytes(), True)
    return time.process_time() - started


def one_more_report(instance, folder):
    """CPU seconds as a command, and in a process that is already running, as a worker is."""
    files = [folder / f"more-{number}.xml" for number in range(9)]
    for number, file in enumerate(files):
        write_report(file, datetime.now(UTC), random.Random(f"more {number}"))
    as_command = [child_seconds(instance.run, "import", "--repo", "big/suite", file) for file in files[:3]]
    said = instance.run("shell", "-v0", "-c", IN_A_WORKER.format(files=list(map(str, files[3:])))).stdout
    return statistics.median(as_command), statistics.median(map(float, said.split()[1:]))


def measure(folder, runs, flakebox):
    history = write_history(folder / "reports", runs, days=runs / 11)
    files, results, instance = sorted(history.iterdir()), runs * TESTS, Instance(folder / "home")
    seconds = child_seconds(instance.run, "import", "--repo", "big/suite", "--history", history)
    disk = sum(file.stat().st_size for file in instance.home.iterdir())
    print(f"{results:,} results: {results / seconds:,.0f} a CPU-second, {disk / results:.1f} bytes each")
    print(f"  {seconds / scan_seconds(files):.1f} times the cost of a bare expat scan")
    print(
        "  one more report: {:.2f} s as a command, {:.2f} s in a worker".format(
            *one_more_report(instance, folder)
        )
    )
    if flakebox:
        command = [flakebox, "--db", folder / "flakebox.db", "record"]
        commands = ([*command, "--junit", file, "--commit", file.stem[-40:]] for file in files)
        theirs = sum(
            child_seconds(subprocess.run, each, check=True, capture_output=True) for each in commands
        )
        print(f"  {theirs / seconds:.1f} times as fast as flakebox record")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300, help="of 10,000 tests; a tenth is measured too")
    parser.add_argument("--flakebox", metavar="PATH", help="its command, to compare with")
    options = parser.parse_args()
    for runs, peer in ((options.runs // 10, None), (options.runs, options.flakebox)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), runs, peer)
