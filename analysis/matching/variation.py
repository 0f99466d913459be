"""Sorts the failures at one place into failure modes, and learns from proven flakes what varies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from analysis.grouping import LineUse, PartKind
from analysis.grouping.messages import has_default_wording, message_shape
from analysis.matching.comparing import Agreement, CodeHistory, Comparison, ParsedFailure
from analysis.matching.occurrences import Occurrence
from analysis.matching.templates import Template, learn_template
from analysis.stats.jobs import FOREVER
from analysis.stats.modes import Membership

Messages = tuple[str, ...]  # of one failure: its error's, its root cause's, and so on

# Only a message that doesn't fit yet becomes an example, so a few are enough. These bound the work.
_MOST_EXAMPLES = 20
_MOST_FLAKES_COMPARED = 10


class _Join(NamedTuple):
    at: float
    mode: int


@dataclass(eq=False)
class _Wording:
    """The failures at the place that have the very same messages. They always match."""

    mode: int  # the id of the first
    messages: Messages
    has_landed: bool = False
    join: _Join | None = None  # to a flake whose template they fit


@dataclass(eq=False)
class _Flake:
    mode: int
    examples: list[Messages]
    latest: Occurrence  # in landed code
    templates: tuple[Template, ...] = ()  # one for each message, once there are two examples

    def fits(self, messages: Messages) -> bool:
        if not self.templates:
            return False
        return all(template.fits(text) for template, text in zip(self.templates, messages, strict=True))


class Variation:
    def __init__(self, parse: Callable[[Occurrence], ParsedFailure], code: CodeHistory) -> None:
        self._parse = parse
        self._code = code
        self._wordings: dict[Messages, _Wording] = {}
        self._wording_of: dict[Occurrence, _Wording] = {}
        self._flakes: list[_Flake] = []
        # A failure in an unmerged change joins a flake alone, and takes no other failure with it.
        self._own_joins: dict[Occurrence, _Join] = {}
        self._is_one_statement: bool | None = None

    def add(self, failure: Occurrence, messages: Messages) -> None:
        wording = self._wordings.setdefault(messages, _Wording(failure.id, messages))
        self._wording_of[failure] = wording
        self._join_if_it_fits(failure, failure.job.attempt_finished)

    def add_landed(self, failure: Occurrence) -> None:
        wording = self._wording_of[failure]
        wording.has_landed = True
        self._wordings.setdefault(failure.outline.messages, wording)  # the same words with new names
        self._join_if_it_fits(failure, failure.landed_at)

    def learn_from(self, failure: Occurrence, now: float) -> None:
        """Take a proven flake in landed code as an example."""
        wording = self._wording_of[failure]
        if wording.join:
            return
        for flake in self._latest_flakes():
            if self._widen(flake, failure):
                wording.join = _Join(now, flake.mode)
                for other in self._wording_of:
                    self._join_if_it_fits(other, now)
                return
        wording.join = _Join(now, wording.mode)
        self._flakes.append(_Flake(wording.mode, [wording.messages], failure))

    def has_seen(self, messages: Messages) -> bool:
        """True if a failure in landed code had these very messages."""
        return messages in self._wordings and self._wordings[messages].has_landed

    def knows(self, messages: Messages) -> bool:
        return self.has_seen(messages) or any(flake.fits(messages) for flake in self._latest_flakes())

    def membership_of(self, failure: Occurrence) -> Membership:
        wording = self._wording_of[failure]
        never = _Join(FOREVER, wording.mode)
        join = min(wording.join or never, self._own_joins.get(failure, never))
        return Membership(wording.mode, join.mode, join.at)

    def templates(self) -> dict[int, str]:
        """Return, by mode, the messages that vary, with a wildcard where they do."""
        texts = {}
        for flake in self._flakes:
            varying = []
            for index, template in enumerate(flake.templates):
                if len({example[index] for example in flake.examples}) > 1:
                    varying.append(str(template))
            if varying:
                texts[flake.mode] = " · ".join(varying)
        return texts

    def _latest_flakes(self) -> list[_Flake]:
        return self._flakes[-_MOST_FLAKES_COMPARED:][::-1]

    def _widen(self, flake: _Flake, failure: Occurrence) -> bool:
        """Make the flake's templates fit this failure too. False if it is another error."""
        examples = [*flake.examples, self._wording_of[failure].messages]
        if len(examples) > _MOST_EXAMPLES:
            return False
        templates = []
        for messages in zip(*examples, strict=True):
            template = learn_template(messages)
            if template is None:
                return False
            templates.append(template)
        if self._compare_statements(flake.latest, failure) < Agreement.LIKELY:
            return False
        flake.examples = examples
        flake.templates = tuple(templates)
        flake.latest = failure
        return True

    def _join_if_it_fits(self, failure: Occurrence, now: float) -> None:
        wording = self._wording_of[failure]
        if wording.join:
            return
        for flake in self._latest_flakes():
            if flake.fits(wording.messages) and self._is_its_statement(flake, failure):
                if failure.landed_at <= now and failure.job.is_on_default:
                    wording.join = _Join(now, flake.mode)
                    flake.latest = failure
                else:
                    self._own_joins.setdefault(failure, _Join(now, flake.mode))
                return

    def _is_its_statement(self, flake: _Flake, failure: Occurrence) -> bool:
        agreement = self._compare_statements(flake.latest, failure)
        if agreement is Agreement.POSSIBLE:
            return _has_own_words(flake)
        return agreement >= Agreement.LIKELY

    def _compare_statements(self, old: Occurrence, new: Occurrence) -> Agreement:
        """Tell whether one statement raised both.

        A place may hold several, such as two assertions of one method, that differ only in their messages.
        """
        if self._is_one_statement is None:
            self._is_one_statement = _names_one_statement(self._parse(old))
        if self._is_one_statement:
            return Agreement.CERTAIN
        parsed_old = self._parse(old)
        parsed_new = self._parse(new)
        frames = parsed_old.frames + parsed_new.frames
        if not frames or not all(frame.line or frame.source for frame in frames):
            return Agreement.DIFFERENT
        return Comparison(parsed_old, parsed_new, self._code, every_line=True).agreement


def _names_one_statement(failure: ParsedFailure) -> bool:
    """True if the fingerprint has the code or the line of every frame."""
    for part in failure.parts:
        has_no_line = part.kind is PartKind.FRAME and part.line_use is LineUse.NONE
        if has_no_line and part.frame and not part.frame.source:
            return False
    return bool(failure.frames)


def _has_own_words(flake: _Flake) -> bool:
    """False if what never varied is only a library's wording, as in "expected:<*> but was:<*>"."""
    for template in flake.templates:
        text = str(template)
        if not has_default_wording(text, message_shape(text)):
            return True
    return False
