"""How long each page and API route takes over HTTP, on a history made by `benchmarks.large_history`.

FLAKEBOARD_HOME=… [DATABASE_URL=…] python -m benchmarks.pages [--beside FOLDER_OR_URL]
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.generator import timeout_trace
from tests.instances import Instance

REQUESTS = 20
PAGES = "/r/big/suite"
API = "/api/v1/repos/big/suite"
# An expression that gives a `Subject` for each request: failures on pull requests from all over the history.
SUBJECTS = f"""list(
    Failure.objects.filter(job__attempt__run__pull__isnull=False).order_by("?").values_list(
        "pk", "test", "test__title", "fingerprint__cluster",
        "job__attempt__run__key", "job__attempt__run__pull__number",
    )[:{REQUESTS + 1}]
)"""


class Subject(NamedTuple):
    failure: int
    test: int
    test_title: str  # such as "test_case_150"
    cluster: int
    run: str
    pull: int


class Request(NamedTuple):
    path: str
    label: str = ""  # for what is posted
    text: str = ""  # posted to Look up; without it the request is a GET


def requests_about(subject):
    """Return one request for each page and route."""
    lists = ["", "/tests", "/clusters", "/runs"]
    shared_paths = lists + [f"{path}?days=all" for path in lists]
    shared_paths += [
        "/tests?q=case_77",
        "/tests?q=test",  # every test fits this one
        f"/tests/{subject.test}",
        f"/tests/{subject.test}?days=all",
        f"/clusters/{subject.cluster}",
        f"/clusters/{subject.cluster}?days=all",
        f"/runs/{subject.run}",
        f"/pulls/{subject.pull}",
        "/quarantine",
        "/status",
    ]
    page_paths = [
        f"/tests/{subject.test}/insights",
        f"/clusters/{subject.cluster}/insights",
        f"/failures/{subject.failure}",
        "/lookup",
        "/tests.csv?state=flaky",
        "/tests.csv",
    ]
    trace = timeout_trace(int(subject.test_title.removeprefix("test_case_")), random.Random(1))

    requests = [Request("/")]
    for path in shared_paths + page_paths:
        requests.append(Request(PAGES + path))
    requests.append(Request(f"{PAGES}/lookup", "with a trace", trace))
    requests.append(Request(f"{PAGES}/lookup", "with words", "nothing came from port"))
    for path in shared_paths:
        requests.append(Request(API + path))
    requests.append(Request(f"{API}/runs/{subject.run}/attempts/1"))
    requests.append(Request(f"{API}/lookup", "with a trace", trace))
    return requests


def load_requests(instance):
    """Return, for each page and route, its request about each subject."""
    by_subject = []
    for values in instance.evaluate(SUBJECTS, "history.models"):
        by_subject.append(requests_about(Subject(*values)))
    return list(zip(*by_subject, strict=True))


def milliseconds(instance, request):
    """Return how long it takes to send the request and read the whole answer."""
    url = instance.url + request.path
    started = time.perf_counter()
    if not request.text:
        response = instance.http.get(url)
    elif request.path.startswith(API):
        response = instance.http.post(url, request.text.encode())
    else:
        # The cookie was set when the empty form was measured.
        form = {"text": request.text, "csrfmiddlewaretoken": instance.http.cookies["csrftoken"]}
        response = instance.http.post(url, form)
    elapsed = time.perf_counter() - started
    assert response.status_code == 200, f"{request.path} answered {response.status_code}"
    return elapsed * 1000


def measure(large, small=None):
    """Print a line for each page. Two histories take turns, so that a slow moment affects both alike."""
    large_requests = load_requests(large)
    small_requests = load_requests(small) if small else None
    print("median    p95  growth  (ms, after one request that isn't counted)")
    for page, requests in enumerate(large_requests):
        times = []
        small_times = []
        for turn, request in enumerate(requests):
            times.append(milliseconds(large, request))
            if small:
                small_times.append(milliseconds(small, small_requests[page][turn]))
        median = statistics.median(times[1:])
        p95 = statistics.quantiles(times[1:], n=20, method="inclusive")[-1]
        growth = ""
        if small:
            growth = f"{median / statistics.median(small_times[1:]):.1f}"
        print(f"{median:6.0f} {p95:6.0f} {growth:>7}  {requests[0].path} {requests[0].label}", flush=True)


def serve(stack, home, database_url=""):
    instance = Instance(Path(home), DATABASE_URL=database_url)
    stack.callback(instance.stop)
    instance.serve("--no-worker")
    return instance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", help="a smaller history's FLAKEBOARD_HOME or DATABASE_URL")
    beside = parser.parse_args().beside
    with ExitStack() as stack:
        large = serve(stack, os.environ["FLAKEBOARD_HOME"], os.environ.get("DATABASE_URL", ""))
        small = None
        if beside and "://" in beside:
            small = serve(stack, stack.enter_context(tempfile.TemporaryDirectory()), beside)
        elif beside:
            small = serve(stack, beside)
        measure(large, small)


if __name__ == "__main__":
    main()
