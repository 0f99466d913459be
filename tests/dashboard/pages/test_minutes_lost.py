"""An upload doesn't say how long its job took, and that is never shown as no time lost."""

import csv
import io
from datetime import timedelta

import pytest

from history.models import Job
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
