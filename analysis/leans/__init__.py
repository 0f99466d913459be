"""Gives each failure a lean: where to look first, when nothing is proven. See docs/reference/leans.md.

Two things are weighed:

- How near the change is to the failure. `sites.py` says where the failure is, `files.py` what each changed
  file is for, and `nearness.py` which of them is nearest.
- Whether the like has happened without this change. `track_record.py` reads the test's own timeline, and
  `precedents.py` compares the failure with earlier ones, by the loose measure of `errors.py`.

`rules.py` turns the two into a lean, with its clues.
"""

from analysis.leans.clues import Clue, Leaning
from analysis.leans.nearness import Nearness, Touch, nearest_file
from analysis.leans.sites import FailureSite, locate

__all__ = ["Clue", "FailureSite", "Leaning", "Nearness", "Touch", "locate", "nearest_file"]
