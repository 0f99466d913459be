"""How long each page and API route takes over HTTP, on a history made by `benchmarks.large_history`.

FLAKEBOARD_HOME=… [DATABASE_URL=…] python -m benchmarks.pages [--beside FOLDER_OR_URL]
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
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


def requests_of(instance):
    """For each page, its address for every subject."""
    subjects = instance.evaluate(SUBJECTS.strip(), "history.models")
    return list(zip(*(paths(*subject) for subject in subjects), strict=True))


def measure(instances):
    """The histories take turns request by request, so that a machine's moods touch both alike."""
    print("median    p95  growth  (ms, after one request that isn't counted)")
    for page in zip(*map(requests_of, instances), strict=True):
        turns = [list(map(milliseconds, instances, turn)) for turn in zip(*page, strict=True)]
        times, *smaller = zip(*turns[1:], strict=True)
        median, slow = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
        growth = f"{median / statistics.median(smaller[0]):.1f}" if smaller else ""
        print(f"{median:6.0f} {slow:6.0f} {growth:>7}  {page[0][0]}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", help="a smaller history's FLAKEBOARD_HOME or DATABASE_URL")
    beside = parser.parse_args().beside
    with ExitStack() as stack:
        places = [(os.environ["FLAKEBOARD_HOME"], os.environ.get("DATABASE_URL", ""))]
        if beside:
            is_url = "://" in beside
            places.append(
                (stack.enter_context(tempfile.TemporaryDirectory()), beside) if is_url else (beside, "")
            )
        instances = [Instance(Path(home), DATABASE_URL=url) for home, url in places]
        for instance in instances:
            stack.callback(instance.stop)
            instance.serve("--no-worker")
        measure(instances)
