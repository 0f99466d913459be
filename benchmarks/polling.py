"""Counts the requests that GitHub charges for idle repositories, against the fake GitHub on a fast clock.

FLAKEBOARD_HOME=$(mktemp -d) python -m benchmarks.polling [--app]
"""

import argparse
import os
from contextlib import closing

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "flakeboard.settings")
django.setup()

from django.conf import settings

from history.commands import migrate
from tests.fake_github import FakeGitHub
from tests.fake_github.idle import add_idle_repositories, charged_each_hour

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--app", action="store_true", help="read through an App instead of a token")
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--hours", type=int, default=4)
    parser.add_argument("--polls-per-hour", type=int, default=4, help="60 in life; the others are free")
    options = parser.parse_args()
    migrate()
    with closing(FakeGitHub()) as github:
        settings.GITHUB_API_URL = github.url
        settings.GITHUB_TOKEN = github.token
        add_idle_repositories(github, options.repositories, with_app=options.app)
        first, *later = charged_each_hour(github, options.hours + 1, options.polls_per_hour)
    print(f"Charged requests: {first} in the first hour, and then {later}")
