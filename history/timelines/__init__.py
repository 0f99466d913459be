"""Loads stored history into the timelines that `analysis.stats` judges."""
