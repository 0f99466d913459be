"""A fake GitHub over HTTP on loopback, with its file storage on a second port.

It is written from GitHub's documents and from bug reports, not from the live service. It has GitHub's
known traps, and notes in `offences` what GitHub would hold against us.

    from tests.fake_github.fixtures import github  # in a conftest.py; it sets GITHUB_API_URL and GITHUB_TOKEN

    shop = github.add_repository("acme/shop")
    shop.push(job("test", {"test_pay": None}))  # a commit on main, and its run
    pull = shop.open_pull(fork="visitor")
    run = pull.push(job("test", {"test_pay": "E   KeyError: 'rate'"}))
    pull.push(job("test", {}), files={"cart.py": ("before", "after")})  # see diffs.py
    run.rerun(job("test", {"test_pay": None}))
    pull.enqueue(job("test", {})), pull.dequeue()  # the merge queue
    body, headers = github.webhook("workflow_run", run)
    github.inject("POST issues/.*/comments", lost_reply)
    pull.comments, shop.check_runs, run.attempts, github.requests

`fixtures` also has `sync`, `deliver`, `poll` and `install_app`, which drive Flakeboard in the test's process.
"""

from tests.fake_github.faults import bad_gateway, forbidden, lost_reply, rate_limit, time_out
from tests.fake_github.jobs import job
from tests.fake_github.server import FakeGitHub

__all__ = ["FakeGitHub", "bad_gateway", "forbidden", "job", "lost_reply", "rate_limit", "time_out"]
