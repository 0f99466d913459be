"""Seconds from a webhook to its comment, for runs of 10,000 tests, against the fake GitHub.

python -m benchmarks.comment
"""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.generator import TESTS
from tests.fake_github import FakeGitHub, job
from tests.instances import Instance

TIMEOUT = "shop/gateway.py:41: in wait\n    raise TimeoutError(why)\nE   TimeoutError: no reply"
KEY_ERROR = "shop/cart.py:9: in total\n    rate = config[name]\nE   KeyError: 'rate'"
PASSING = dict.fromkeys(f"test_case_{number}" for number in range(TESTS))
FLAKED = PASSING | {f"test_case_{number}": TIMEOUT for number in range(5)}
BACKFILL = "from ingest.github.repositories import connect; connect('acme/old', 30)"


def measure(instance, github, shop, label):
    answers, comments = [], []
    for _ in range(7):
        with github.lock:
            pull = shop.open_pull()
            run = pull.push(job("test", FLAKED | {"test_case_77": KEY_ERROR}))
        body, headers = github.webhook("workflow_run", run)
        started = time.perf_counter()
        instance.http.post(f"{instance.url}/webhooks/github", body, headers=headers).raise_for_status()
        answers.append(time.perf_counter() - started)
        instance.wait_until(lambda pull=pull: any("1 new failure" in each["body"] for each in pull.comments))
        comments.append(time.perf_counter() - started)
        time.sleep(1)  # GitHub asks for a second between writes
    print(
        f"{label}: answered in {statistics.median(answers) * 1000:.0f} ms, commented in "
        f"{statistics.median(comments):.1f} s (medians); the slowest comment took {max(comments):.1f} s"
    )


def main(instance, github):
    shop, old = github.add_repository("acme/shop"), github.add_repository("acme/old", days_ago=20)
    green, red = job("test", PASSING), job("test", FLAKED)
    for number in range(30):
        shop.push(green) if number % 6 else shop.push(red).rerun(green)
    for _ in range(1000):
        old.push(red)
    instance.run("sync", "acme/shop", "--comment")
    instance.serve()
    time.sleep(5)  # for the worker to start
    measure(instance, github, shop, "Idle")
    instance.run("shell", "-v0", "-c", BACKFILL)
    instance.wait_until(lambda: instance.api("acme/old/tests")["count"])
    measure(instance, github, shop, "During a backfill")
    assert 'queue_depth{queue="backfill"} 0' not in instance.get("/metrics").text, "the backfill ended early"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(FakeGitHub()) as github:
        settings = {"GITHUB_TOKEN": github.token, "GITHUB_WEBHOOK_SECRET": github.webhook_secret}
        instance = Instance(Path(scratch), GITHUB_API_URL=github.url, **settings)
        try:
            main(instance, github)
        finally:
            instance.stop()
