"""Gives `analysis.matching` what is stored, and keeps what it finds. See docs/reference/matching.md."""
