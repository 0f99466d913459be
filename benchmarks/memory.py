"""Peak memory while importing one report of a million cases.

python -m benchmarks.memory
"""

import random
import resource
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from analysis.limits import MB, REPORT_CASES
from benchmarks.generator import write_report
from benchmarks.measuring import child_seconds
from tests.instances import Instance

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        write_report(report, datetime.now(UTC), random.Random(1), tests=REPORT_CASES)
        seconds = child_seconds(Instance(Path(scratch, "home")).run, "import", "--repo", "big/suite", report)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{REPORT_CASES:,} new tests: {peak / MB:.0f} MB at the peak, {seconds:.0f} CPU-seconds")
