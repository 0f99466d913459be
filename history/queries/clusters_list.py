"""Searches, orders and pages the list of clusters."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from django.db.models import Q

from analysis.grouping import mask
from analysis.pasted.addresses import ID
from analysis.pasted.cleaning import bare_lines, clean
from analysis.pasted.phrases import Phrase
from history.expressions import has_word
from history.models import Cluster, Repository, Test
from history.queries.clusters import (
    FailureCounts,
    as_arrays,
    count_failures,
    most_common_ids,
    resolve_cluster,
)
from history.queries.date_buckets import DateBuckets
from history.queries.failure_search import FailureSearch
from history.queries.failures import with_first_failure
from history.queries.list_filters import ClusterOrder, ClusterSearch
from history.queries.period_stats import PeriodStats, count_distinct

_SPARKLINE_BARS = 32
_CLUSTER_NUMBER = re.compile(rf"(?:cluster )?#?({ID})", re.IGNORECASE)
# For the orders that count something, the column of `PeriodStats.failures` whose distinct values they count.
_COUNTED_COLUMNS = {ClusterOrder.RUNS: "run", ClusterOrder.TESTS: "test", ClusterOrder.PULLS: "pull"}


@dataclass(frozen=True)
class ClusterRow:
    cluster: Cluster  # with its first failure loaded
    counts: FailureCounts
    top_test: Test | None  # the test that it hit most often


def list_clusters(
    stats: PeriodStats, search: ClusterSearch, offset: int, limit: int
) -> tuple[int, list[ClusterRow]]:
    """Return how many clusters failed in the period and fit the search, and one page of them."""
    repository = stats.scope.repository
    failures = _failures_with_clusters(stats)
    if search.text:
        failures = failures[failures["cluster"].isin(_search_ids(repository, search.text))]
    ranked = _sort_keys(repository, failures, search.order).sort_values(ascending=False, kind="stable")
    cluster_ids = ranked.index[offset : offset + limit].tolist()
    return len(ranked), _load_rows(stats, failures, cluster_ids)


def _failures_with_clusters(stats: PeriodStats) -> pd.DataFrame:
    """Add a `cluster` column. Rollups hold only fingerprints, so that a merge or a split shows at once."""
    pairs = list(stats.scope.repository.fingerprints.values_list("pk", "cluster"))
    fingerprint_ids, cluster_ids = np.array(pairs, np.int64).reshape(-1, 2).T
    failures = stats.failures
    indexes = pd.Index(fingerprint_ids).get_indexer(pd.Index(failures["fingerprint"]))
    still_exists = indexes >= 0
    if not still_exists.all():
        failures = failures[still_exists]
    return failures.assign(cluster=cluster_ids[indexes[still_exists]])


def _search_ids(repository: Repository, text: str) -> list[int]:
    """Return the clusters with these words in their names or titles, or failing that, in their traces."""
    text = clean(text).strip()
    cluster_ids = _ids_with_words(repository, text)
    # Titles are masked, so "pid 5335" must be asked for as "pid <n>". A number alone would fit them all.
    masked = mask(text)
    if masked != text and Phrase(text).has_words:
        cluster_ids += _ids_with_words(repository, masked)

    number = _CLUSTER_NUMBER.fullmatch(text)
    if number:
        cluster = resolve_cluster(repository, int(number[1]))
        if cluster:
            cluster_ids.append(cluster.pk)
    return cluster_ids or list(FailureSearch(repository).in_all(bare_lines(text) or [text]))


def _ids_with_words(repository: Repository, text: str) -> list[int]:
    clusters = repository.clusters.all()
    for word in text.split():
        with_word_in_title = repository.fingerprints.filter(has_word("title", word)).values("cluster")
        clusters = clusters.filter(Q(has_word("name", word)) | Q(pk__in=with_word_in_title))
    return list(clusters.values_list("pk", flat=True))


def _sort_keys(repository: Repository, failures: pd.DataFrame, order: ClusterOrder) -> "pd.Series[float]":
    """Return, by cluster id, the number to sort by. The highest comes first."""
    last_seen = failures.groupby("cluster")["at"].max().astype(float)
    if order == ClusterOrder.RECENT:
        return last_seen
    if order == ClusterOrder.NEWEST:
        rows = repository.clusters.exclude(first_failure=None).values_list("pk", "first_failure__at")
        first_seen = {cluster_id: at.timestamp() for cluster_id, at in rows}
        return pd.Series(first_seen, dtype=float).reindex(last_seen.index)
    counts = count_distinct(failures[_COUNTED_COLUMNS[order]], by=failures["cluster"])
    return counts.reindex(last_seen.index, fill_value=0).astype(float)


def _load_rows(stats: PeriodStats, failures: pd.DataFrame, cluster_ids: list[int]) -> list[ClusterRow]:
    buckets = DateBuckets.for_scope(stats.scope, _SPARKLINE_BARS)
    on_page = failures[failures["cluster"].isin(cluster_ids)]
    columns = as_arrays(on_page)
    cluster_column = on_page["cluster"].to_numpy()
    counts = {}
    top_test_ids = {}
    for cluster_id in cluster_ids:
        is_in_cluster = cluster_column == cluster_id
        its_failures = {name: values[is_in_cluster] for name, values in columns.items()}
        counts[cluster_id] = count_failures(its_failures, buckets)
        for test_id in most_common_ids(its_failures["test"], limit=1):
            top_test_ids[cluster_id] = test_id

    clusters = with_first_failure(stats.scope.repository.clusters.all()).in_bulk(cluster_ids)
    tests = Test.objects.in_bulk(list(top_test_ids.values()))
    rows = []
    for cluster_id in cluster_ids:
        top_test = None
        if cluster_id in top_test_ids:
            top_test = tests[top_test_ids[cluster_id]]
        rows.append(ClusterRow(clusters[cluster_id], counts[cluster_id], top_test))
    return rows
