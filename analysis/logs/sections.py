"""What a runner printed about one failure, kept within a budget for the whole log."""

from operator import attrgetter

from analysis.limits import FAILURE_CHARACTERS, KB, MB
from analysis.logs.window import LINES_AFTER, LINES_BEFORE, Window, excerpt, kept_text, shorten
from analysis.results import ALSO, Cause, Excerpt, Unreadable
from analysis.traces import find_traces, main_trace

_MOST_SECTIONS = 100_000
_LONGEST_EXCERPT = 2000  # lines
# Characters for each text and each excerpt, until so many have been kept in all.
_ALLOWANCES = ((4 * MB, FAILURE_CHARACTERS), (8 * MB, 4 * KB))
_LAST_ALLOWANCE = 160


class Section:
    """A runner `add`s the lines that its report would hold as the failure's text, and may set the rest."""

    __slots__ = (
        "_end", "_end_size", "_lines", "_room", "_sections", "_start",
        "cause", "exception", "excerpt", "line_number", "message",
    )  # fmt: skip

    def __init__(self, sections: "Sections", line_number: int) -> None:
        self.message = ""  # as in the report's `message`
        self.exception = ""  # as in the report's `type`
        self.cause = Cause.TEST
        self.line_number = line_number
        self.excerpt: Excerpt | None = None
        self._sections = sections
        self._start: list[str] = []
        self._end: list[str] = []  # takes over once the start has no room
        self._end_size = self._lines = 0
        self._room = sections.allowance

    def add(self, line: str) -> None:
        self._lines += 1
        allowance = self._sections.allowance
        if len(line) > allowance:
            line = shorten(line, allowance)
        if self._room > 0:
            self._start.append(line)
            self._room -= len(line) + 1
            self._sections.spend(len(line) + 60)  # a short line costs more than its characters
            return
        if not self._end:
            self._sections.spend(2 * allowance)
        self._end.append(line)
        self._end_size += len(line) + 1
        while self._end_size > allowance and len(self._end) > 1:
            self._end_size -= len(self._end.pop(0)) + 1

    def add_next_failure(self, text: str = "") -> None:
        """What follows is about a further failure of the same test."""
        for line in (ALSO[1:] + text).removesuffix("\n").split("\n"):
            self.add(line)

    @property
    def text(self) -> str:
        """Not yet redacted."""
        gap = ["…"] if len(self._start) + len(self._end) < self._lines else []
        return "\n".join([*self._start, *gap, *self._end]).lstrip("\n").rstrip()

    def take_excerpt(self, window: Window) -> Excerpt:
        if self.excerpt is None:
            last = self.line_number + min(self._lines, _LONGEST_EXCERPT)
            source = window.between(self.line_number - LINES_BEFORE, last + LINES_AFTER)
            own = window.between(self.line_number, last + 2)
            wanted = self._telling_line().strip().partition("\n")[0][:80]
            hits = (at for at, line in enumerate(own.lines) if wanted and wanted in line)
            self.excerpt = excerpt(source, own.first_line + next(hits, 0), self._sections.allowance)
            self._sections.spend(len(self.excerpt.text))
        return self.excerpt

    def _telling_line(self) -> str:
        """The line to point to. In a log with very many failures, it isn't worth the search."""
        if said := self.message or self.exception:
            return said
        text = self.text.partition(ALSO)[0] if self._sections.allowance == FAILURE_CHARACTERS else ""
        trace = main_trace(find_traces(text))
        return text.split("\n")[trace.error_line] if trace else text


class Sections:
    """All of a log's sections. The more has been kept, the less each further one may keep."""

    def __init__(self) -> None:
        self.allowance = FAILURE_CHARACTERS
        self._spent = self._count = 0
        self._in_view: list[Section] = []

    def open(self, line_number: int) -> Section:
        self._count += 1
        if self._count > _MOST_SECTIONS:
            raise Unreadable(f"The log tells of more than the limit of {_MOST_SECTIONS:,} failures.")
        self._in_view.append(Section(self, line_number))
        return self._in_view[-1]

    def spend(self, characters: int) -> None:
        self._spent += characters
        if self._spent > _ALLOWANCES[0][0]:
            self.allowance = next(
                (each for total, each in _ALLOWANCES if self._spent <= total), _LAST_ALLOWANCE
            )

    def keep(self, text: str) -> str:
        """For what a runner sets whole, such as a message."""
        kept = kept_text(text, max(self.allowance, 2 * _LAST_ALLOWANCE))
        self.spend(len(kept))
        return kept

    def save_excerpts(self, window: Window, *, first_staying: int) -> None:
        """Called before the window moves on. Most logs fit in it, and pay only for the excerpts used."""
        self._in_view.sort(key=attrgetter("line_number"), reverse=True)
        while self._in_view and self._in_view[-1].line_number - LINES_BEFORE < first_staying:
            section = self._in_view.pop()
            section.take_excerpt(window)
            section.message = self.keep(section.message)
