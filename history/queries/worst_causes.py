"""Ranks the causes of flakes and breakages, for "Fix these first"."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from analysis.stats.enums import State
from history.causes import Cause, load_causes
from history.merge_queue import ejections_by_flakes
from history.models import Cluster, QueueEntry, Test
from history.queries.period_stats import PeriodStats, count_distinct
from history.queries.scope import RunScope
from history.queries.tests_list import TestRow, load_test_rows


@dataclass(frozen=True)
class CauseRow:
    """A cause, with its figures for a period."""

    cluster: Cluster  # its main one
    state: State  # broken or flaky
    top_test: TestRow  # of the tests that it hit, the one hit most. Its figures cover all its failures.
    tests_hit: int
    failures: int
    pulls_hit: int  # pull requests that it turned red
    ejections: int  # from the merge queue


def worst_causes(stats: PeriodStats, limit: int) -> list[CauseRow]:
    """Breakages come first, and then what hit most pull requests. An ejection counts as one more hit."""
    repository = stats.scope.repository
    causes = [cause.present for cause in load_causes(repository) if cause.is_broken or cause.is_flaky]
    places = _places_in_list(causes)
    failures = _with_causes(stats.failures, places)
    if failures.empty:
        return []

    table = pd.DataFrame({"failures": failures.groupby("cause").size()})
    # A failure that passed on retry turned no pull request red.
    red_pulls = failures["pull"].mask(failures["on_retry"], 0)
    table["pulls"] = count_distinct(red_pulls, by=failures["cause"]).reindex(table.index, fill_value=0)
    ejections = _ejections_by_cause(stats.scope, places)
    table["ejections"] = [len(ejections[place]) for place in table.index]
    table["hits"] = table["pulls"] + table["ejections"]
    table["is_broken"] = [causes[place].is_broken for place in table.index]
    worst = table.sort_values(["is_broken", "hits", "failures"], ascending=False, kind="stable").head(limit)

    hits_by_test = {}
    for place in worst.index:
        hits_by_test[place] = failures["test"][failures["cause"] == place].value_counts()
    top_tests = load_test_rows(stats, [int(hits.index[0]) for hits in hits_by_test.values()])
    clusters = repository.clusters.in_bulk([causes[place].main_mode.cluster_id for place in worst.index])

    rows = []
    for (place, figures), top_test in zip(worst.to_dict("index").items(), top_tests, strict=True):
        assert isinstance(place, int)
        row = CauseRow(
            cluster=clusters[causes[place].main_mode.cluster_id],
            state=State.BROKEN if figures["is_broken"] else State.FLAKY,
            top_test=top_test,
            tests_hit=len(hits_by_test[place]),
            failures=figures["failures"],
            pulls_hit=figures["pulls"],
            ejections=figures["ejections"],
        )
        rows.append(row)
    return rows


def _places_in_list(causes: list[Cause]) -> dict[tuple[int, int], int]:
    """Return, by test id and fingerprint id, the index of the cause of such a failure."""
    places = {}
    for place, cause in enumerate(causes):
        for mode in cause.modes:
            for fingerprint_id in mode.fingerprint_ids:
                places[mode.test_id, fingerprint_id] = place
    return places


def _with_causes(failures: pd.DataFrame, places: dict[tuple[int, int], int]) -> pd.DataFrame:
    """Keep the failures that have one of the causes, and add its index as the column `cause`."""
    rows = [(test_id, fingerprint_id, place) for (test_id, fingerprint_id), place in places.items()]
    causes = pd.DataFrame(rows, columns=["test", "fingerprint", "cause"], dtype="int64")
    return failures[["test", "fingerprint", "pull", "on_retry"]].merge(causes, on=["test", "fingerprint"])


def _ejections_by_cause(scope: RunScope, places: dict[tuple[int, int], int]) -> defaultdict[int, set[int]]:
    """Return the ids of the queue entries that each cause ejected."""
    entry_ids: defaultdict[int, set[int]] = defaultdict(set)
    entries = QueueEntry.objects.filter(pull__repository=scope.repository)
    flakes = ejections_by_flakes(entries, scope.run_filter("pull__runs__"))
    current_ids = Test.objects.joined_in(scope.repository) if flakes else {}
    for flake in flakes:
        test_id = flake.test_id or 0
        place = places.get((current_ids.get(test_id, test_id), flake.fingerprint_id))
        if place is not None:
            entry_ids[place].add(flake.entry_id)
    return entry_ids
