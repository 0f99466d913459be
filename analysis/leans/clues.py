"""A lean, and the sentences that give the reasons for it."""

from typing import NamedTuple

from analysis.stats.enums import Lean
from analysis.stats.links import Link
from analysis.wording import backticks_for, printable

PATH = "{path}"  # where a clue's words name its file


class Clue(NamedTuple):
    """One sentence. A path is a stranger's text, so it is kept apart for each medium to escape."""

    words: str  # all our own
    path: str = ""  # of a changed file
    links: tuple[Link, ...] = ()

    @property
    def before_path(self) -> str:
        return self.words.partition(PATH)[0]

    @property
    def after_path(self) -> str:
        return self.words.partition(PATH)[2]

    @property
    def sentence(self) -> str:
        """The clue as plain text."""
        ticks = backticks_for(self.path, 1)
        return self.words.replace(PATH, f"{ticks}{printable(self.path)}{ticks}")


NO_DIFF = Clue("We don't know which files this change touches.")
PART_OF_DIFF = Clue("We know only some of the files that this change touches.")
# These are about a whole change, so a comment says them once.
GAPS_IN_DIFF = (NO_DIFF, PART_OF_DIFF)


class Leaning(NamedTuple):
    lean: Lean
    clues: tuple[Clue, ...]  # the one that weighs most comes first
