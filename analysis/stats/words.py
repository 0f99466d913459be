"""The old name of `analysis.stats.enums`. The first migration of `history` imports it."""

from analysis.stats.enums import Proof, State, Verdict

__all__ = ["Proof", "State", "Verdict"]
