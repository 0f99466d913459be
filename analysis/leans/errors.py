"""Compares errors more loosely than fingerprints do. That may give a clue, and never an excuse."""

import re
from dataclasses import dataclass

from analysis.grouping.messages import has_default_wording, message_shape
from analysis.results import Cause
from analysis.stats.kinds import Kind, likely_kind

_TROUBLES = {
    Kind.TIMEOUT: "a timeout",
    Kind.NETWORK: "trouble with the network",
    Kind.PORT: "a port that is in use",
    Kind.RESOURCE: "a shortage of memory, disk or handles",
}
# A failed check, by the name of its exception. Go's t.Errorf, GoogleTest and others print no name.
_ASSERTION = re.compile(
    r"[Aa]ssert|Expectation|Failure$|Failures?Error|\.verification\.|Xunit\.Sdk|^(?:Failed|Error|panic|)$"
)
# What a language raises when it is handed a value of the wrong shape.
_WRONG_VALUE = re.compile(
    r"Null|NoneType|ClassCast|InvalidCast|OutOfBounds|OutOfRange|Argument|Arithmetic|ZeroDivision|NoSuch"
    r"|ClassNotFound|ModuleNotFound|KeyNotFound|NoClassDef|Unsupported|NotImplemented|Format|Pars(?:e|ing)|Syntax|Validation|StackOverflow"
    r"|(?:Type|Key|Index|Value|Attribute|Name|NoMethod|Reference|Range|Import|Load|Recursion)Error"
)


@dataclass(frozen=True, slots=True)
class Error:
    """What is stored of a fingerprint, as far as leans use it."""

    title: str
    place: str  # stands for the innermost of the project's functions in the trace; empty if there is none
    is_generic: bool
    has_test: bool
    trouble: str  # such as "a timeout", if its words point outside the code
    suggests_wrong_value: bool  # a check failed, or the code was handed something that it can't use
    has_own_words: bool  # its title isn't one that any test could print

    def is_same_in_one_test(self, other: "Error") -> bool:
        if self.is_generic or self.title != other.title:
            return False
        return self.has_own_words or self.place == other.place

    def is_same_in_any_test(self, other: "Error") -> bool:
        if self.is_generic or self.title != other.title:
            return False
        if self.has_own_words and not self.suggests_wrong_value:
            return True
        return bool(self.place) and self.place == other.place


def describe_error(
    title: str, exception: str, place: str, cause: Cause, *, is_generic: bool, has_test: bool
) -> Error:
    kind = likely_kind(cause, title)
    trouble = _TROUBLES.get(kind, "") if kind and not is_generic else ""
    is_wrong_value = bool(_ASSERTION.search(exception) or _WRONG_VALUE.search(exception))
    message = title.partition(": ")[2] or title
    return Error(
        title=title,
        place=place,
        is_generic=is_generic,
        has_test=has_test,
        trouble=trouble,
        suggests_wrong_value=is_generic or (is_wrong_value and not trouble),
        has_own_words=not has_default_wording(message, message_shape(message)),
    )
