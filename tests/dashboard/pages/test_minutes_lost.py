"""An upload doesn't say how long its job took, and that is never shown as no time lost."""

import csv
import io
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from history.models import DailyRollup, Job
from history.time_lost import TimeLost
from tests.builders import TIMEOUT
from tests.dashboard.pages.reading import Page


def flake_in_an_upload(history):
    red = history.main({"test_pay": TIMEOUT})
    history.rerun(red)
    Job.objects.filter(attempt=red).update(github_id=None)


def exported(client, path):
    [row] = csv.DictReader(io.StringIO(client.get(path).text))
    return row["minutes_lost"], row["untimed_jobs"]


@pytest.mark.parametrize(
    ("timed_flakes", "figure", "cell", "phrase", "in_csv"),
    [
        (0, "Not known", "Unknown", "1 red job of unknown length", ""),
        (1, "At least 5", "At least 5", "at least 5 CI minutes", "5"),
    ],
)
def test_unknown_times_are_said_to_be_unknown_everywhere(
    history, see, member_client, timed_flakes, figure, cell, phrase, in_csv
):
    history.flake(times=timed_flakes, clean=1)
    flake_in_an_upload(history)
    test = history.test()

    home = Page(member_client.get("/"))
    for page in (see(), home, Page(member_client.get("/owner-figures/none"))):
        assert page.stat("CI minutes lost").startswith(figure)
        assert page.stat("CI minutes lost").endswith("1 red job of unknown length")
    assert cell in home.rows[0]
    assert cell in Page(member_client.get("/owner-table")).rows[0]
    for path in (f"/tests/{test.pk}/insights", f"/tests/{test.pk}/brief"):
        assert phrase in see(path).text
    for path in ("/repositories.csv", "/owners.csv"):
        assert exported(member_client, path) == (in_csv, "1")
    totals = member_client.get("/api/v1/repos/acme/shop").json()["totals"]
    assert (totals["minutes_lost"], totals["untimed_jobs"]) == (5 * timed_flakes, 1)


def test_known_minutes_are_not_compared_with_unknown_ones(history, see):
    flake_in_an_upload(history)
    history.now += timedelta(days=10)
    history.flake(times=1, clean=1)
    assert see(days=14).stat("CI minutes lost") == "5 and 1 re-run, to flakes alone"


@pytest.mark.parametrize(
    ("lengths", "phrase"),
    [
        ([], ""),
        ([0], "1 red job of unknown length"),
        ([20], "under 1 CI minute"),
        ([20, 0], "1 red job of unknown length"),
        ([300, 0], "at least 5 CI minutes"),
    ],
)
def test_no_loss_is_worded_as_zero_minutes(lengths, phrase):
    assert TimeLost.of_jobs(lengths).phrase == phrase


@pytest.mark.parametrize(
    ("old_seconds", "is_pruned", "expected"),
    [
        (300, False, (0, 2)),  # the time between its uploads was taken for a job's length
        (0, False, (0, 2)),
        (0, True, (0, 1)),  # the day can't be rebuilt, so each flaky run counts as one job
    ],
)
def test_an_upgrade_counts_the_jobs_of_unknown_length(history, old_seconds, is_pruned, expected):
    history.now = history.now.replace(hour=1)
    red = history.main(jobs={"linux": {"test_pay": TIMEOUT}, "mac": {"test_pay": TIMEOUT}})
    history.rerun(red, jobs={"linux": {}, "mac": {}})
    Job.objects.update(github_id=None)
    history.summarise()
    DailyRollup.objects.update(seconds_lost=old_seconds, untimed_jobs=0)
    if is_pruned:
        history.repository.pruned_before = history.now.date() + timedelta(days=1)
        history.repository.save()

    migration = import_module("history.migrations.0027_untimed_jobs")
    migration.count_untimed_jobs(apps, SimpleNamespace(connection=connection))
    history.summarise()
    assert DailyRollup.objects.values_list("seconds_lost", "untimed_jobs").get() == expected
