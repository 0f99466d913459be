"""Ranks the causes of flakes and breakages, for "Fix these first" and the weekly digest."""

from collections import defaultdict
from collections.abc import Container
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

    cause: Cause
    cluster: Cluster  # its main one
    state: State  # broken or flaky
    top_test: TestRow  # of the tests that it hit, the one hit most. Its figures cover all its failures.
    tests_hit: int
    failures: int
    pulls_hit: int  # pull requests that it turned red
    ejections: int  # from the merge queue


def worst_causes(stats: PeriodStats, limit: int) -> list[CauseRow]:
    """Return the worst of what flakes or is broken."""
    causes = []
    for cause in load_causes(stats.scope.repository):
        if cause.is_broken or cause.is_flaky:
            causes.append(cause.present)
    return _rank(stats, causes, limit)


def worst_flakes(stats: PeriodStats, limit: int, test_ids: Container[int] | None = None) -> list[CauseRow]:
    """Like `worst_causes`, without the breakages. With `test_ids`, only those tests' failures count."""
    causes = []
    for cause in load_causes(stats.scope.repository):
        modes = [mode for mode in cause.modes if mode.state is State.FLAKY]
        if test_ids is not None:
            modes = [mode for mode in modes if mode.test_id in test_ids]
        if modes:
            causes.append(Cause(tuple(modes)))
    return _rank(stats, causes, limit)


def _rank(stats: PeriodStats, causes: list[Cause], limit: int) -> list[CauseRow]:
    """Breakages come first, and then what hit most pull requests. An ejection counts as one more hit."""
    indexes = _index_causes(causes)
    failures = _with_causes(stats.failures, indexes)
    if failures.empty:
        return []

    table = pd.DataFrame({"failures": failures.groupby("cause").size()})
    # A failure that passed on retry turned no pull request red.
    red_pulls = failures["pull"].mask(failures["on_retry"], 0)
    table["pulls"] = count_distinct(red_pulls, by=failures["cause"]).reindex(table.index, fill_value=0)
    ejections = _ejections_by_cause(stats.scope, indexes)
    table["ejections"] = [len(ejections[index]) for index in table.index]
    table["hits"] = table["pulls"] + table["ejections"]
    table["is_broken"] = [causes[index].is_broken for index in table.index]
    worst = table.sort_values(["is_broken", "hits", "failures"], ascending=False, kind="stable").head(limit)

    hits_by_test = {}
    for index in worst.index:
        hits_by_test[index] = failures["test"][failures["cause"] == index].value_counts()
    top_tests = load_test_rows(stats, [int(hits.index[0]) for hits in hits_by_test.values()])
    clusters = Cluster.objects.in_bulk([causes[index].main_mode.cluster_id for index in worst.index])

    rows = []
    for (index, figures), top_test in zip(worst.to_dict("index").items(), top_tests, strict=True):
        assert isinstance(index, int)
        row = CauseRow(
            cause=causes[index],
            cluster=clusters[causes[index].main_mode.cluster_id],
            state=State.BROKEN if figures["is_broken"] else State.FLAKY,
            top_test=top_test,
            tests_hit=len(hits_by_test[index]),
            failures=figures["failures"],
            pulls_hit=figures["pulls"],
            ejections=figures["ejections"],
        )
        rows.append(row)
    return rows


def _index_causes(causes: list[Cause]) -> dict[tuple[int, int], int]:
    """Return, by test id and fingerprint id, the index of the cause of such a failure."""
    indexes = {}
    for index, cause in enumerate(causes):
        for mode in cause.modes:
            for fingerprint_id in mode.fingerprint_ids:
                indexes[mode.test_id, fingerprint_id] = index
    return indexes


def _with_causes(failures: pd.DataFrame, indexes: dict[tuple[int, int], int]) -> pd.DataFrame:
    """Keep the failures that have one of the causes, and add its index as the column `cause`."""
    rows = [(test_id, fingerprint_id, index) for (test_id, fingerprint_id), index in indexes.items()]
    causes = pd.DataFrame(rows, columns=["test", "fingerprint", "cause"], dtype="int64")
    return failures[["test", "fingerprint", "pull", "on_retry"]].merge(causes, on=["test", "fingerprint"])


def _ejections_by_cause(scope: RunScope, indexes: dict[tuple[int, int], int]) -> defaultdict[int, set[int]]:
    """Return the ids of the queue entries that each cause ejected."""
    entry_ids: defaultdict[int, set[int]] = defaultdict(set)
    entries = QueueEntry.objects.filter(pull__repository=scope.repository)
    flakes = ejections_by_flakes(entries, scope.run_filter("pull__runs__"))
    current_ids = Test.objects.joined_in(scope.repository) if flakes else {}
    for flake in flakes:
        test_id = flake.test_id or 0
        index = indexes.get((current_ids.get(test_id, test_id), flake.fingerprint_id))
        if index is not None:
            entry_ids[index].add(flake.entry_id)
    return entry_ids
