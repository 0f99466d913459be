"""The one count and rate that stand beside a known flake: its test's, as the test's own page gives them."""

from collections.abc import Iterable

from analysis.stats.enums import Verdict
from analysis.stats.rates import Rate
from analysis.wording import percent
from history.models import Repository
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from verdicts.failures import FailureVerdict

RATE_DAYS = 30


def load_flake_rates(repository: Repository, failures: Iterable[FailureVerdict]) -> dict[int, Rate]:
    """By failure id, the rate of each known flake among these whose test has flaked lately."""
    test_ids = {}
    for judged in failures:
        if judged.verdict is Verdict.KNOWN_FLAKE and judged.test:
            test_ids[judged.failure.pk] = judged.test.pk
    if not test_ids:
        return {}

    rates_by_test = PeriodStats(RunScope(repository, RATE_DAYS)).rates(sorted(set(test_ids.values())))
    rates = {}
    for failure_id, test_id in test_ids.items():
        if rates_by_test[test_id].flakes:
            rates[failure_id] = rates_by_test[test_id]
    return rates


def describe_rate(rate: Rate) -> str:
    """For example "Flakes in 3.4% of runs (2 of 58 in 30 days; likely 1.0% to 12%)"."""
    counts = f"{rate.flakes:,} of {rate.runs:,} in {RATE_DAYS} days"
    interval = f"{percent(rate.low)} to {percent(rate.high)}"
    return f"Flakes in {percent(rate.value)} of runs ({counts}; likely {interval})"
