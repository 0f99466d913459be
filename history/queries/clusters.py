"""What the list of clusters and a cluster's own page have in common."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from history.models import Cluster, Repository
from history.packing import Ints
from history.queries.date_buckets import DateBuckets
from history.queries.failures import with_first_failure
from history.queries.period_stats import as_datetime

FailureArrays = dict[str, NDArray[Any]]  # columns of `PeriodStats.failures`, by name


@dataclass(frozen=True)
class FailureCounts:
    """How many failures a cluster had in a period, and how many runs, tests and pull requests they hit."""

    failures: int
    flakes: int
    runs: int
    tests: int
    pulls: int
    last_at: datetime | None
    by_bucket: list[int]  # the failures in each of the period's date buckets


def resolve_cluster(repository: Repository, cluster_id: int) -> Cluster | None:
    """Return the cluster with this id, or the one that it was merged into. None if there is no such id."""
    clusters = with_first_failure(repository.clusters.all())
    cluster = clusters.filter(pk=cluster_id).first()
    while cluster and cluster.merged_into_id:
        cluster = clusters.filter(pk=cluster.merged_into_id).first()
    return cluster


def as_arrays(failures: pd.DataFrame) -> FailureArrays:
    """Return the columns that `count_failures` reads. On few rows, arrays are far quicker than pandas."""
    return {name: failures[name].to_numpy() for name in ("run", "test", "pull", "at", "day", "is_flake")}


def count_failures(failures: FailureArrays, buckets: DateBuckets) -> FailureCounts:
    """Sum up some rows of `PeriodStats.failures`."""
    return FailureCounts(
        failures=len(failures["run"]),
        flakes=int(failures["is_flake"].sum()),
        runs=_count_distinct_ids(failures["run"]),
        tests=_count_distinct_ids(failures["test"]),
        pulls=_count_distinct_ids(failures["pull"]),
        last_at=as_datetime(failures["at"].max(initial=0)),
        by_bucket=buckets.count(failures["day"]),
    )


def most_common_ids(values: Ints, limit: int | None) -> dict[int, int]:
    """Return the commonest ids with their counts, commonest first. Of equals, the highest id comes first."""
    ids, counts = np.unique(values[values > 0], return_counts=True)  # 0 means none
    order = np.argsort(counts, kind="stable")[::-1][:limit]
    return dict(zip(ids[order].tolist(), counts[order].tolist(), strict=True))


def _count_distinct_ids(ids: Ints) -> int:
    return int(np.count_nonzero(pd.unique(ids)))  # 0 means none
