"""Measures the share of `sync 'OWNER/*'` that goes on progress reports, against the fake GitHub.

FLAKEBOARD_HOME=$(mktemp -d) python -m benchmarks.sync_progress
"""

import io
import os
import time
from contextlib import closing
from unittest.mock import patch

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "flakeboard.settings")
django.setup()

from django.conf import settings
from django.core.management import call_command

from history.commands import migrate
from ingest.github import syncing
from tests.fake_github import FakeGitHub, job

REPOSITORIES = 200
RUNS = 2

work_through = syncing.work_through
report_seconds = []


def work_through_timing_reports(repositories, report):
    def timed_report():
        started = time.monotonic()
        report()
        report_seconds.append(time.monotonic() - started)

    work_through(repositories, timed_report)


if __name__ == "__main__":
    migrate()
    with closing(FakeGitHub()) as github, patch.object(syncing, "work_through", work_through_timing_reports):
        settings.GITHUB_API_URL = github.url
        settings.GITHUB_TOKEN = github.token
        for number in range(REPOSITORIES):
            repo = github.add_repository(f"acme/shop-{number}")
            for _ in range(RUNS):
                repo.push(job("test", {"test_pay": None}))
        started = time.monotonic()
        call_command("sync", "acme/*", stdout=io.StringIO())
        seconds = time.monotonic() - started
    print(f"{len(report_seconds)} reports took {sum(report_seconds) / seconds:.1%} of {seconds:.0f} s")
