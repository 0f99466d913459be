"""Finds the runs that fit a search."""

from dataclasses import dataclass

import pandas as pd
from django.db.models import Q

from analysis.pasted.addresses import Kind, read_address
from analysis.stats.enums import Verdict
from history.expressions import has_word
from history.models import Cluster, Repository, Run, Test
from history.models.runs import RunQuerySet
from history.queries.lookup_targets import is_in_repository
from history.queries.period_stats import PeriodStats
from history.rollups import PROBABLE_FLAKE

# Values of `RunSearch.verdict` besides the verdicts.
ANY_FAILURE = "any"
FLAKY = "flaky"  # a flake made some attempt red, whatever we could say at the time

# What a run with a failure is counted as, the most urgent first.
RUN_VERDICTS: tuple[str, ...] = (
    Verdict.NEW,
    Verdict.UNKNOWN,
    Verdict.NEW_FLAKE,
    PROBABLE_FLAKE,
    Verdict.BROKEN_ON_BASE,
    Verdict.KNOWN_FLAKE,
    Verdict.INFRASTRUCTURE,
)

_MOST_FILTERED = 10_000  # runs; a database takes only so many ids in one query
_FIELDS_OF_ADDRESSES = {Kind.RUN: "key", Kind.PULL: "pull__number", Kind.COMMIT: "sha__startswith"}
_SHORTEST_SHA = 7
_LONGEST_PULL_NUMBER = 9  # digits; a longer number doesn't fit the column


@dataclass(frozen=True)
class RunSearch:
    text: str = ""  # in its title or branch; or its id, commit or pull request, or the address of one
    verdict: str = ""  # its most urgent one, or ANY_FAILURE, or FLAKY
    test: Test | None = None  # that failed in it
    cluster: Cluster | None = None
    ignores_leans: bool = False  # a probable flake is then `new`, as its verdict says


def find_runs(stats: PeriodStats, search: RunSearch, offset: int, limit: int) -> tuple[int, list[Run]]:
    """Return how many runs fit, and a page of them with their pull requests, the newest first."""
    runs = stats.scope.runs()
    if search.text:
        runs = _filter_by_text(stats.scope.repository, runs, search.text)
    if search.verdict or search.test or search.cluster:
        runs = runs.filter(pk__in=_ids_of_failing_runs(stats, search))
    page = runs.select_related("pull").newest_first()[offset : offset + limit]
    return runs.count(), list(page)


def most_urgent_verdicts(failures: pd.DataFrame) -> pd.DataFrame:
    """Turn `PeriodStats.failures` into a row for each run, with its `day` and its most urgent `verdict`."""
    ranked = failures["verdict"].cat.reorder_categories([str(verdict) for verdict in RUN_VERDICTS])
    rows = pd.DataFrame({"run": failures["run"], "day": failures["day"], "rank": ranked.cat.codes})
    runs = rows.groupby("run").min()
    return runs.assign(verdict=pd.Categorical.from_codes(runs["rank"].to_numpy(), ranked.cat.categories))


def _filter_by_text(repository: Repository, runs: RunQuerySet, text: str) -> RunQuerySet:
    fits = Q(key=text)
    address = read_address(text)
    if address and is_in_repository(address, repository) and address.kind in _FIELDS_OF_ADDRESSES:
        fits |= Q((_FIELDS_OF_ADDRESSES[address.kind], address.key))
    for field in ("title", "branch", "pull__title"):
        fits |= Q(has_word(field, text))
    if len(text) >= _SHORTEST_SHA:
        fits |= Q(sha__startswith=text.lower())
    number = text.removeprefix("#")
    if number.isdecimal() and len(number) <= _LONGEST_PULL_NUMBER:
        fits |= Q(pull__number=int(number))
    return runs.filter(fits)


def _ids_of_failing_runs(stats: PeriodStats, search: RunSearch) -> list[int]:
    failures = stats.failures
    if search.test:
        failures = failures[failures["test"] == search.test.pk]
    if search.cluster:
        fingerprints = list(search.cluster.fingerprints.values_list("pk", flat=True))
        failures = failures[failures["fingerprint"].isin(fingerprints)]
    if search.verdict == FLAKY:
        failures = failures[failures["is_flake"] & ~failures["on_retry"]]
    if search.ignores_leans:
        verdicts = failures["verdict"]
        failures = failures.assign(verdict=verdicts.mask(verdicts == PROBABLE_FLAKE, Verdict.NEW.value))
    runs = most_urgent_verdicts(failures)
    if search.verdict in RUN_VERDICTS:
        runs = runs[runs["verdict"] == search.verdict]
    newest = runs.sort_values("day").index[-_MOST_FILTERED:]
    return list(newest.tolist())
