"""Finds the stack traces in a text, and picks the one that is the failure.

`finder.py` gives the text to the reader of each language in `table.py`. Every reader returns the
`Trace` and `Frame` of `model.py`.
"""

from analysis.traces.finder import find_traces, main_trace, without_colour
from analysis.traces.model import Frame, Role, Trace

__all__ = ["Frame", "Role", "Trace", "find_traces", "main_trace", "without_colour"]
