"""How long each page and API route takes over HTTP, on a history made by `benchmarks.large_history`.

FLAKEBOARD_HOME=… [DATABASE_URL=…] python -m benchmarks.pages
"""

import os
import statistics
import time
from pathlib import Path

from tests.instances import Instance

REQUESTS = 20
# Failures on pull requests from all over the history, and what each leads to: one for each request.
SUBJECTS = f"""
[(f.test_id, f.fingerprint.cluster_id, f.job.attempt.run.key, f.job.attempt.run.pull.number, f.pk)
 for f in Failure.objects.exclude(job__attempt__run__pull=None).order_by("?")[:{REQUESTS + 1}]]
"""


def paths(test, cluster, run, pull, failure):
    lists = ["", "/tests", "/clusters", "/runs"]
    singles = [f"/tests/{test}", f"/clusters/{cluster}", f"/pulls/{pull}", "/quarantine", "/status"]
    panels = [f"/tests/{test}/insights", f"/clusters/{cluster}/insights", f"/failures/{failure}", "/lookup"]
    pages = [
        *lists,
        *(f"{path}?days=all" for path in lists),
        "/tests?q=case_77",
        *singles,
        f"/runs/{run}",
        *panels,
    ]
    routes = [*lists, "/tests?days=all", *singles, f"/runs/{run}", f"/runs/{run}/attempts/1"]
    return [
        "/",
        *(f"/r/big/suite{path}" for path in pages),
        *(f"/api/v1/repos/big/suite{path}" for path in routes),
    ]


def milliseconds(instance, path):
    started = time.perf_counter()
    assert instance.get(path), f"{path} did not answer 200"
    return (time.perf_counter() - started) * 1000


if __name__ == "__main__":
    instance = Instance(Path(os.environ["FLAKEBOARD_HOME"]), DATABASE_URL=os.environ.get("DATABASE_URL", ""))
    try:
        instance.serve("--no-worker")
        print("median    p95  (ms, after one request that isn't counted)")
        subjects = instance.evaluate(SUBJECTS.strip(), "history.models")
        for alike in zip(*(paths(*subject) for subject in subjects), strict=True):
            times = [milliseconds(instance, path) for path in alike][1:]
            slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(f"{statistics.median(times):6.0f} {slow:6.0f}  {alike[0]}", flush=True)
    finally:
        instance.stop()
