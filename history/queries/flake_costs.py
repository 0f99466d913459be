"""Loads the flakes of many repositories, and adds up what groups of them cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from django.db.models import Exists, OuterRef, Q

from history import packing
from history.expressions import Among
from history.models import Failure, Job, Repository, Test
from history.queries.period import Period
from history.queries.repositories import rollups_of
from history.rollups import FAILURE_COLUMNS
from history.time_lost import TimeLost, job_seconds


class FlakeCost(NamedTuple):
    flakes: int = 0  # as in a flake rate: first tries, with those that a retry hid
    flaky_runs: int = 0  # runs that they turned red
    pulls_blocked: int = 0
    seconds_lost: float = 0  # in jobs that they, and nothing but flakes, made red
    untimed_jobs: int = 0  # those of the jobs whose length we don't know

    @classmethod
    def add(cls, parts: Sequence["FlakeCost"]) -> "FlakeCost":
        """Add up the costs of different repositories. Within one, two costs may share a run."""
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def time_lost(self) -> TimeLost:
        return TimeLost(self.seconds_lost, self.untimed_jobs)


def load_flakes(repositories: Sequence[Repository], period: Period) -> pd.DataFrame:
    """Return a row for each failure that was a flake. They come from the daily rollups, as an overview's do.

    The columns are `repository`, `day`, `test`, `run`, `pull`, `is_first_try` and `on_retry`.
    `test` is a current id, or 0 for none.
    """
    rollups = rollups_of(repositories, period).filter(Q(flaky_runs__gt=0) | Q(hidden_runs__gt=0))
    repository_ids = []
    days = []
    failure_counts = []
    tables = [np.empty((len(FAILURE_COLUMNS), 0), np.int64)]  # there may be no rollups
    for repository_id, day, packed in rollups.values_list("repository", "day", "failures"):
        table = packing.unpack_columns(packed, len(FAILURE_COLUMNS))
        repository_ids.append(repository_id)
        days.append(day)
        failure_counts.append(table.shape[1])
        tables.append(table)
    columns = dict(zip(FAILURE_COLUMNS, np.concatenate(tables, axis=1), strict=True))

    failures = pd.DataFrame(
        {
            "repository": np.array(repository_ids, np.int64).repeat(failure_counts),
            "day": np.array(days, "datetime64[D]").astype("datetime64[s]").repeat(failure_counts),
            "test": columns["test"],
            "run": columns["run"],
            "pull": columns["pull"],
            "is_first_try": columns["is_first_try"] > 0,
            "on_retry": columns["on_retry"] > 0,
        }
    )
    return _with_current_test_ids(failures[columns["is_flake"] > 0])


def load_lost_jobs(flakes: pd.DataFrame) -> pd.DataFrame:
    """Return the jobs that these flakes, and nothing but flakes, made red.

    There is a row for each job and test, with the `repository`, `test`, `job` and the job's `seconds`.
    """
    red_run_ids = flakes["run"][~flakes["on_retry"]].unique().tolist()
    red = Failure.objects.counted().filter(passed_on_retry=False).exclude(verdict="")
    jobs = Job.objects.counted().filter(Among("attempt__run", red_run_ids), is_red=True)
    jobs = jobs.filter(~Exists(red.filter(job=OuterRef("pk"), is_flake=False)))
    durations = list(jobs.values_list("pk", job_seconds()))
    seconds = pd.DataFrame(durations, columns=["job", "seconds"]).astype({"job": "int64", "seconds": "float"})

    rows = red.filter(Among("job", seconds["job"].tolist())).values_list("repository", "test", "job")
    failures = pd.DataFrame(list(rows), columns=["repository", "test", "job"], dtype="float")
    return _with_current_test_ids(failures.fillna(0).astype("int64")).merge(seconds, on="job")


def _with_current_test_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Count what a renamed test did under its old name as its own."""
    current_ids = dict(Test.objects.filter(joined_to__gt=0).values_list("pk", "joined_to"))
    return table.assign(test=table["test"].map(current_ids).fillna(table["test"]).astype("int64"))


def costs_by(
    column: str, flakes: pd.DataFrame, lost_jobs: pd.DataFrame | None = None
) -> dict[int, FlakeCost]:
    """Return the cost of the flakes that share each value of a column.

    A run, a pull request or a job counts once in a group, however many of the group's flakes hit it.
    """
    red = flakes[~flakes["on_retry"]]
    # Two repositories can each have a pull request #7.
    pulls = red[red["pull"] > 0].drop_duplicates([column, "repository", "pull"])
    run_counts = red.groupby(column)["run"].nunique().to_dict()
    pull_counts = pulls[column].value_counts().to_dict()
    seconds = {}
    untimed_counts = {}
    if lost_jobs is not None:
        jobs = lost_jobs.drop_duplicates([column, "job"])
        seconds = jobs.groupby(column)["seconds"].sum().to_dict()
        untimed_counts = jobs[column][jobs["seconds"] == 0].value_counts().to_dict()

    costs = {}
    flake_counts = flakes.groupby(column)["is_first_try"].sum()
    for key, flake_count in zip(flake_counts.index.tolist(), flake_counts.tolist(), strict=True):
        costs[key] = FlakeCost(
            flakes=flake_count,
            flaky_runs=run_counts.get(key, 0),
            pulls_blocked=pull_counts.get(key, 0),
            seconds_lost=seconds.get(key, 0),
            untimed_jobs=untimed_counts.get(key, 0),
        )
    return costs


def count_pulls_blocked(flakes: pd.DataFrame) -> int:
    return sum(cost.pulls_blocked for cost in costs_by("repository", flakes).values())
