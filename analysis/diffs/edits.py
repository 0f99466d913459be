"""Works out, from the lines that a patch shows, what was replaced by what, and in which function."""

from dataclasses import dataclass, field

from analysis.diffs.definitions import Definition, Kind, Language, is_annotation, is_test_marker, language_of
from analysis.diffs.patches import Patch


@dataclass(slots=True, eq=False)
class Line:
    indent: int
    code: str  # without the space around it
    is_changed: bool
    definition: Definition | None = None
    function: str = ""  # the innermost function or test that the line is in, if we can see that
    partner: "Line | None" = None  # the line that took its place, or whose place it took
    is_heading: bool = False  # taken from a section's header, so its place is only roughly known


@dataclass(slots=True)
class Edit:
    """Neighbouring lines that were replaced."""

    old_start: int
    new_start: int
    removed: list[Line] = field(default_factory=list)
    added: list[Line] = field(default_factory=list)


class Side:
    """What a patch shows of a file before the change, or after it."""

    def __init__(self, language: Language) -> None:
        self.lines: list[Line] = []
        self._language = language
        self._enclosing: list[Line] = []  # the definitions around the last line, outermost first
        self._follows_test_marker = False

    def start_section(self, heading: str) -> None:
        """Any number of lines were left out before this, so we know only what the heading says."""
        self._enclosing = []
        self._follows_test_marker = False
        if heading:
            self.add(heading, is_changed=False).is_heading = True

    def add(self, text: str, is_changed: bool) -> Line:
        line = Line(len(text) - len(text.lstrip()), text.strip(), is_changed)
        self.lines.append(line)
        if not line.code:
            return line

        line.definition = self._language.find_definition(line.code, self._follows_test_marker)
        if line.definition:
            self._follows_test_marker = False
        elif is_test_marker(line.code):
            self._follows_test_marker = True

        # A signature may end on a line of its own, which is as little indented as its start.
        if not line.code.startswith(("{", ")")):
            while self._enclosing and self._enclosing[-1].indent >= line.indent:
                self._enclosing.pop()
        if line.definition:
            self._enclosing.append(line)
        for outer in self._enclosing:
            if outer.definition and outer.definition.kind != Kind.GROUP:
                line.function = outer.definition.name
        return line

    def defined_names(self) -> set[str]:
        return {line.definition.name for line in self.lines if line.definition and not line.is_heading}

    def body_of(self, start: Line) -> list[Line]:
        """Return the lines shown after a definition, up to the first that is surely outside it."""
        body = []
        for line in self.lines[self.lines.index(start) + 1 :]:
            if _ends_body(line, start):
                break
            body.append(line)
        return body


def _ends_body(line: Line, start: Line) -> bool:
    """Less indentation alone isn't enough: a long string may have lines with none."""
    if line.indent > start.indent:
        return False
    if line.is_heading:
        # A heading is the last line with no indentation, which may be the definition itself, or its class.
        # It comes from the old file, so it has the old name.
        own_lines = [start, start.partner or start]
        is_own = any(own.code.startswith(line.code) for own in own_lines)
        return start.indent == 0 and bool(line.definition) and not is_own
    return bool(line.definition) or is_annotation(line.code) or line.code in ("}", "})", "});", "end")


class FileEdits:
    """The edits of one patch."""

    def __init__(self, patch: Patch) -> None:
        language = language_of(patch.path)
        self.old = Side(language)
        self.new = Side(language)
        self.edits: list[Edit] = []
        for section in patch.sections or []:
            self.old.start_section(section.heading)
            self.new.start_section(section.heading)
            self._add_lines(section.lines, section.old_start, section.new_start)

        for edit in self.edits:
            if len(edit.removed) == len(edit.added):
                for removed, added in zip(edit.removed, edit.added, strict=True):
                    removed.partner = added
                    added.partner = removed

    def _add_lines(self, lines: list[str], old_number: int, new_number: int) -> None:
        edit = None
        for line in lines:
            sign, text = line[0], line[1:]
            if sign == " ":
                edit = None
                self.old.add(text, is_changed=False)
                self.new.add(text, is_changed=False)
                old_number += 1
                new_number += 1
                continue
            if edit is None:
                edit = Edit(old_number, new_number)
                self.edits.append(edit)
            if sign == "-":
                edit.removed.append(self.old.add(text, is_changed=True))
                old_number += 1
            else:
                edit.added.append(self.new.add(text, is_changed=True))
                new_number += 1
