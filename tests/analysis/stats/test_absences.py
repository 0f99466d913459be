import random
from math import inf

import numpy as np
import pytest

from analysis.stats.absences import (
    Happening,
    NamedResults,
    absences_from_diffs,
    absences_from_names,
    is_absent_at,
)


def named(history):
    """A letter a commit. Named: P passed, S skipped, - left out. Quiet: F failed, s skipped, q neither."""

    def among(letters):
        return np.array([letter in letters for letter in history])

    return NamedResults(np.arange(len(history), dtype=float), *map(among, ("PF", "Ss", "PS-", "Fsq")))


@pytest.mark.parametrize(
    ("history", "absences"),
    [
        ("PPP--", []),
        ("PPP---", [("removed", 3, inf)]),
        ("PPSSS", [("skipped", 2, inf)]),
        ("PSSSqP", [("skipped", 1, 5)]),
        ("S", [("skipped", 0, inf)]),
        ("q-qPP", [("not_added", -inf, 3)]),
        ("-P--P--P----", []),  # CI runs only the affected tests
        ("F-----", []),  # its runner names only failures
        ("Fsss", [("skipped", 1, inf)]),
        ("Fsssq", [("skipped", 1, 4)]),
        ("Fqqqq", []),
    ],
)
def test_runs_that_name_their_tests(history, absences):
    assert absences_from_names(named(history)) == absences


@pytest.mark.parametrize(
    ("happenings", "ran_at", "absences"),
    [
        ({5: "ADDED"}, [7], [("not_added", -inf, 5)]),
        ({5: "ADDED"}, [2], []),
        ({1: "ADDED", 5: "ADDED"}, [7], [("not_added", -inf, 5)]),  # its file, and then the test
        ({5: "SKIPPED", 8: "REMOVED"}, [2], [("skipped", 5, 8), ("removed", 8, inf)]),
        ({5: "SKIPPED", 8: "MAYBE_UNSKIPPED"}, [2], [("skipped", 5, 8)]),
        ({5: "UNSKIPPED"}, [], [("skipped", -inf, 5)]),
        ({5: "REMOVED", 8: "ADDED"}, [], [("removed", 5, 8)]),
        ({5: "REMOVED"}, [2, 9], [("removed", 5, 9)]),
        ({5: "REMOVED"}, [5], []),
    ],
)
def test_diffs(happenings, ran_at, absences):
    assert absences_from_diffs([(at, Happening[name]) for at, name in happenings.items()], ran_at) == absences


def test_a_test_is_never_absent_from_a_commit_on_which_it_ran():
    chance = random.Random(1)
    for _ in range(300):
        results = named(chance.choices("PS-Fsq", k=12))
        ran_at = results.commit_time[results.has_run].tolist()
        happenings = [(chance.randrange(12), chance.choice(list(Happening))) for _ in range(4)]
        absences = absences_from_names(results) + absences_from_diffs(happenings, ran_at)
        assert not is_absent_at(absences, ran_at).any()
