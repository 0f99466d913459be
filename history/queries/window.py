"""The released names of `RunScope` and `PeriodStats`. The public functions of `insights` take a scope."""

from history.queries.period_stats import PeriodStats as Window
from history.queries.scope import CHANGES
from history.queries.scope import RunScope as Scope

__all__ = ["CHANGES", "Scope", "Window"]
