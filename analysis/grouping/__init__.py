"""Tells which failures are the same one. See docs/grouping.md."""

from analysis.grouping.clusters import SIMILAR_ENOUGH, Grouped, group, similarity
from analysis.grouping.fingerprints import describe
from analysis.grouping.masks import mask
from analysis.grouping.signature import Signature

__all__ = ["SIMILAR_ENOUGH", "VERSION", "Grouped", "Signature", "describe", "group", "mask", "similarity"]

# Raise it whenever a failure may get another fingerprint or other keys, so that stored ones are regrouped.
VERSION = 1
