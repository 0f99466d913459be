"""Keeps track of when each test did not run. `analysis.stats.absences` has the rules."""

from history.absences.updating import update_absences, update_all_absences

__all__ = ["update_absences", "update_all_absences"]
