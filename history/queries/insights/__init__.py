"""What history says about one test or cluster. Each insight is worked out when it is first read."""

from analysis.stats.hints import Factor, Hint
from analysis.stats.kinds import Kind
from history.queries.insights.companions import Companion
from history.queries.insights.costs import Cost
from history.queries.insights.durations import Duration, Durations
from history.queries.insights.fixes import Fix
from history.queries.insights.origins import Rise, Suspects
from history.queries.insights.owners import owners_of
from history.queries.insights.subject import Insights, Repeat, VariantRate, of_cluster, of_test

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
