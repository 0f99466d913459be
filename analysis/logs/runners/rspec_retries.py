"""Reads what rspec-retry prints with `verbose_retry`, for `rspec.py`.

It names an example only by its location. The documentation format holds the messages back until it has
printed the example's description:

    Stock
      reserves an item

    1st Try error in ./spec/stock_spec.rb:13:
    the stock is locked

    RSpec::Retry: 2nd try ./spec/stock_spec.rb:13
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from analysis.logs.runners.rules import BufferedOutput

# 1st Try error in ./spec/stock_spec.rb:13:
_ERROR_HEADING = re.compile(r" *+\d{1,3}\w\w Try error in (?P<location>\S+:\d++): ?")
# RSpec::Retry: 2nd try ./spec/stock_spec.rb:13
_NEXT_TRY = re.compile(r"RSpec::Retry: (?P<number>\d{1,2})\w\w try (?P<location>\S+:\d++)$")
# Shop::Stock. RSpec puts no space between such a name and a method's.
_CLASS_NAME = re.compile(r"[A-Z][\w:]*+")
_MAX_EXAMPLES = 2000
_MAX_DEPTH = 30


@dataclass(slots=True, eq=False)
class RetriedExample:
    location: str  # ./spec/stock_spec.rb:13
    description: str  # empty where the format prints none
    error: BufferedOutput  # of its last failed try; empty without `display_try_failure_messages`
    retries: int = 0
    has_passed: bool = True  # as far as the progress shows; the list of failures comes later


class RetryReader:
    """Is shown the lines above RSpec's lists and summary, and collects the examples that were run again."""

    def __init__(self) -> None:
        self.examples: list[RetriedExample] = []
        self._titles: list[str] = []  # of the last example and the groups around it, outermost first
        self._previous_line = ""
        self._follows_title = False  # nothing else has been printed since the last of them
        self._error: BufferedOutput | None = None  # while it is being read
        self._awaits_mark = False  # the progress format's next character is the last example's result

    def read(self, line: str, line_number: int) -> None:
        is_message = ("Retry: " in line or " Try error in " in line) and self._read_message(line, line_number)
        if not is_message:
            if self._error:
                self._error.add(line)
            elif line.strip():
                self._read_progress(line)
        self._previous_line = line

    def _read_message(self, line: str, line_number: int) -> bool:
        if _ERROR_HEADING.fullmatch(line):
            self._error = BufferedOutput(line_number + 1)
            return True
        next_try = _NEXT_TRY.search(line)
        if next_try is None:
            return False
        error = self._error or BufferedOutput(line_number)
        self._error = None
        retries = int(next_try["number"]) - 1
        if retries == 1 and len(self.examples) < _MAX_EXAMPLES:
            self.examples.append(self._start_example(next_try["location"], error))
        if self.examples and self.examples[-1].location == next_try["location"]:
            self.examples[-1].retries = retries
            self.examples[-1].error = error
            self._awaits_mark = not self.examples[-1].description
        return True

    def _start_example(self, location: str, error: BufferedOutput) -> RetriedExample:
        if not self._follows_title or len(self._titles) < 2:
            return RetriedExample(location, "", error)
        *groups, title = self._titles
        title, has_failed, _ = title.partition(" (FAILED - ")
        title, is_pending, _ = title.partition(" (PENDING: ")
        description = _join_titles([*groups, title])
        return RetriedExample(location, description, error, has_passed=not has_failed and not is_pending)

    def _read_progress(self, line: str) -> None:
        if self._awaits_mark and line.startswith(("F", "*")) and not line.strip(".F*"):
            self.examples[-1].has_passed = False
        self._awaits_mark = False

        title = line.lstrip(" ")
        depth, is_odd = divmod(len(line) - len(title), 2)
        # An outermost group follows an empty line. Anything else at the margin is a test's own output.
        is_output = is_odd or depth > len(self._titles) or (depth == 0 and self._previous_line)
        self._follows_title = not is_output and depth < _MAX_DEPTH
        if self._follows_title:
            self._titles[depth:] = [title.rstrip()]


def _join_titles(titles: list[str]) -> str:
    """Returns an example's full description, as RSpec's summary and its report give it."""
    description = titles[0]
    for parent, title in pairwise(titles):
        if _CLASS_NAME.fullmatch(parent) and title.startswith(("#", ".", "::")):
            description += title
        else:
            description += f" {title}"
    return description
