"""Repositories in which nothing happens, and a clock that runs fast while we poll them."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from ingest.github import repositories, schedule
from tests.fake_github.fixtures import install_app, work


def add_idle_repositories(github, count, with_app, runs=1):
    """Each had a pull request and some skipped runs two days ago, and has been synced."""
    added = []
    for number in range(count):
        repo = github.add_repository(f"acme/idle-{number}")
        pull = repo.open_pull()
        for _ in range(runs):
            pull.push(outcome="skipped")
        added.append(repo)
    if with_app:
        install_app(github, *added)
    for repo in added:
        repositories.connect(repo.full_name)
    work()
    return added


def let_time_pass(clock, hours, polls_per_hour):
    for _ in range(round(hours * polls_per_hour)):
        clock.shift(timedelta(hours=1) / polls_per_hour)
        schedule.schedule_polls()
        work()


def charged_each_hour(github, hours, polls_per_hour):
    """GitHub charges for every request but a 304, and those that are signed with the App's own key."""
    counts = []
    with time_machine.travel(timezone.now(), tick=False) as clock:
        for _ in range(hours):
            github.requests.clear()
            let_time_pass(clock, 1, polls_per_hour)
            counts.append(
                sum(request.status != 304 and request.caller != "app" for request in github.requests)
            )
    return counts
