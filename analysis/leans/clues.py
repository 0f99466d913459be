"""A lean, and the sentences that give the reasons for it."""

from typing import NamedTuple

from analysis.stats.enums import Lean
from analysis.stats.links import Link
from analysis.wording import TEST, backticks_for, printable

PATH = "{path}"  # where a clue's words name its file


class Clue(NamedTuple):
    """One sentence. It may name a file or a test. That is a stranger's text, so each medium escapes it."""

    words: str  # all our own
    path: str = ""  # of a changed file
    links: tuple[Link, ...] = ()
    test: str = ""  # the name of another test

    @property
    def name(self) -> str:
        """The path or the test that the sentence names, if any."""
        return self.path or self.test

    @property
    def before_name(self) -> str:
        return self.words.partition(self._placeholder)[0]

    @property
    def after_name(self) -> str:
        return self.words.partition(self._placeholder)[2]

    @property
    def _placeholder(self) -> str:
        return PATH if self.path else TEST

    @property
    def sentence(self) -> str:
        """The clue as plain text."""
        ticks = backticks_for(self.name, 1)
        return self.words.replace(self._placeholder, f"{ticks}{printable(self.name)}{ticks}")


NO_DIFF = Clue("We don't know which files were changed.")
PART_OF_DIFF = Clue("We know only some of the files that were changed.")
# These are about a whole change, so a comment says them once.
GAPS_IN_DIFF = (NO_DIFF, PART_OF_DIFF)


class DiffWords(NamedTuple):
    """The ways to say what a diff touched."""

    near: str  # these two go on with what the file has to do with the failure
    shared: str
    only_docs: str
    only_other_tests: str
    not_near_test: str
    no_link: str


OF_CHANGE = DiffWords(
    near=f"You changed {PATH}",
    shared=f"The most relevant file that you changed is {PATH}",
    only_docs="Your change touches only documentation.",
    only_other_tests="The only code that your change touches is that of other tests.",
    not_near_test="Your change touches neither this test nor a file in its trace.",
    no_link="We see no link between this failure and the files that you changed.",
)
# A run on a tracked branch answers for every commit since the run before, whoever made it.
OF_TRACKED_BRANCH = DiffWords(
    near=f"The changes since the run before touch {PATH}",
    shared=f"The most relevant file changed since the run before is {PATH}",
    only_docs="Only documentation has changed since the run before.",
    only_other_tests="The only code changed since the run before is that of other tests.",
    not_near_test="Neither this test nor a file in its trace has changed since the run before.",
    no_link="We see no link between this failure and the files changed since the run before.",
)


class Leaning(NamedTuple):
    lean: Lean
    clues: tuple[Clue, ...]  # the one that weighs most comes first
