"""What history says about one test or cluster. See docs/reference/insights.md."""

from analysis.stats.hints import Factor, Hint
from analysis.stats.kinds import Kind
from history.queries.insights.companions import Companion
from history.queries.insights.costs import Cost
from history.queries.insights.durations import Duration, Durations
from history.queries.insights.fixes import Fix
from history.queries.insights.insights import Insights, Repeat, of_cluster, of_test
from history.queries.insights.origins import Rise, Suspects
from history.queries.insights.owners import owners_of
from history.queries.insights.variant_rates import VariantRate

__all__ = [
    "Companion",
    "Cost",
    "Duration",
    "Durations",
    "Factor",
    "Fix",
    "Hint",
    "Insights",
    "Kind",
    "Repeat",
    "Rise",
    "Suspects",
    "VariantRate",
    "of_cluster",
    "of_test",
    "owners_of",
]
