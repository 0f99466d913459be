"""A section is what a runner printed about one failure. All of a log's sections share one memory budget."""

from operator import attrgetter

from analysis.limits import FAILURE_CHARACTERS, KB, MB
from analysis.logs.excerpts import LINES_AFTER, LINES_BEFORE, make_excerpt, redact_and_cut, shorten
from analysis.logs.window import LogWindow
from analysis.results import ERROR_SEPARATOR, Cause, Excerpt, Unreadable
from analysis.traces import find_traces, main_trace

_MAX_SECTIONS = 100_000
_MAX_EXCERPT_LINES = 2000
_LINE_OVERHEAD = 60  # a string takes about this many bytes more than its characters

# Each text and each excerpt may have FAILURE_CHARACTERS at first, and fewer as the log's total grows.
_TOTAL_AT_FULL_SIZE = 4 * MB
_REDUCED_SIZE = 4 * KB
_TOTAL_AT_REDUCED_SIZE = 8 * MB
_SMALLEST_SIZE = 160


class Section:
    """A runner `add`s the lines that its report would hold as the failure's text, and may set the rest.

    Of a long text, the first lines (the head) and the last (the tail) are kept.
    """

    __slots__ = (
        "_head", "_line_count", "_room_in_head", "_sections", "_tail", "_tail_size",
        "cause", "exception", "excerpt", "line_number", "message",
    )  # fmt: skip

    def __init__(self, sections: "Sections", line_number: int) -> None:
        self.message = ""  # as in the report's `message`
        self.exception = ""  # as in the report's `type`
        self.cause = Cause.TEST
        self.line_number = line_number  # where it starts
        self.excerpt: Excerpt | None = None
        self._sections = sections
        self._head: list[str] = []
        self._room_in_head = sections.size_limit
        self._tail: list[str] = []
        self._tail_size = 0
        self._line_count = 0  # with those that were dropped

    def add(self, line: str) -> None:
        self._line_count += 1
        size_limit = self._sections.size_limit
        if len(line) > size_limit:
            line = shorten(line, size_limit)
        if self._room_in_head > 0:
            self._head.append(line)
            self._room_in_head -= len(line) + 1
            self._sections.add_to_total(len(line) + _LINE_OVERHEAD)
            return
        if not self._tail:
            self._sections.add_to_total(2 * size_limit)  # once, for all that the tail will hold
        self._tail.append(line)
        self._tail_size += len(line) + 1
        while self._tail_size > size_limit and len(self._tail) > 1:
            self._tail_size -= len(self._tail.pop(0)) + 1

    def add_next_failure(self, text: str = "") -> None:
        """Add a separator and this text, which is about a further failure of the same test."""
        for line in (ERROR_SEPARATOR[1:] + text).removesuffix("\n").split("\n"):
            self.add(line)

    @property
    def text(self) -> str:
        """The lines that were kept, not yet redacted."""
        lines = list(self._head)
        if len(self._head) + len(self._tail) < self._line_count:
            lines.append("…")
        lines += self._tail
        return "\n".join(lines).lstrip("\n").rstrip()

    def take_excerpt(self, window: LogWindow) -> Excerpt:
        """Return the log around this section. The first call takes it from the window, and keeps it."""
        if self.excerpt is None:
            last_line = self.line_number + min(self._line_count, _MAX_EXCERPT_LINES)
            source = window.between(self.line_number - LINES_BEFORE, last_line + LINES_AFTER)
            cause_line = self._find_cause_line(window, last_line)
            self.excerpt = make_excerpt(source, cause_line, self._sections.size_limit)
            self._sections.add_to_total(len(self.excerpt.text))
        return self.excerpt

    def _find_cause_line(self, window: LogWindow, last_line: int) -> int:
        """Return the number of the log's line that holds the error, or else of the section's first."""
        own = window.between(self.line_number, last_line + 2)
        error_start = self._error_text().strip().partition("\n")[0][:80]
        if error_start:
            for line_number, line in enumerate(own.lines, own.first_line):
                if error_start in line:
                    return line_number
        return own.first_line

    def _error_text(self) -> str:
        if self.message or self.exception:
            return self.message or self.exception
        if self._sections.size_limit != FAILURE_CHARACTERS:
            return ""  # in a log with very many failures, the search for traces isn't worth its time
        first_failure = self.text.partition(ERROR_SEPARATOR)[0]
        trace = main_trace(find_traces(first_failure))
        if trace is None:
            return first_failure
        return first_failure.split("\n")[trace.error_line]


class Sections:
    """All of a log's sections. The more has been kept, the less each further one may keep."""

    def __init__(self) -> None:
        self.size_limit = FAILURE_CHARACTERS  # for each text and each excerpt
        self._total_characters = 0
        self._count = 0
        self._in_window: list[Section] = []  # those whose excerpts can still be taken later

    def open(self, line_number: int) -> Section:
        self._count += 1
        if self._count > _MAX_SECTIONS:
            raise Unreadable(f"The log tells of more than the limit of {_MAX_SECTIONS:,} failures.")
        section = Section(self, line_number)
        self._in_window.append(section)
        return section

    def add_to_total(self, characters: int) -> None:
        """Count characters that are kept, and lower `size_limit` once there are many."""
        self._total_characters += characters
        if self._total_characters > _TOTAL_AT_REDUCED_SIZE:
            self.size_limit = _SMALLEST_SIZE
        elif self._total_characters > _TOTAL_AT_FULL_SIZE:
            self.size_limit = _REDUCED_SIZE

    def keep(self, text: str) -> str:
        """Redact, cut and count a text that a runner sets in one piece, such as a message."""
        kept = redact_and_cut(text, max(self.size_limit, 2 * _SMALLEST_SIZE))
        self.add_to_total(len(kept))
        return kept

    def save_excerpts(self, window: LogWindow, *, next_first_line: int) -> None:
        """Take the excerpts that need lines which the next window will lack.

        Most logs fit in one window, so only the excerpts that are used are ever made.
        """
        self._in_window.sort(key=attrgetter("line_number"), reverse=True)
        while self._in_window and self._in_window[-1].line_number - LINES_BEFORE < next_first_line:
            section = self._in_window.pop()
            section.take_excerpt(window)
            section.message = self.keep(section.message)
