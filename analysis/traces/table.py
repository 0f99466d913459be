"""The languages whose traces we read. To add one, write a module with a `read` function and list it here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from analysis.traces import dotnet, ginkgo, go, googletest, javascript, jvm, php, pytest, python, ruby, rust
from analysis.traces.model import Trace


class Language(NamedTuple):
    read: Callable[[list[str]], Iterable[Trace]]  # takes a text's lines, without colour or trailing space
    markers: tuple[str, ...]  # to save time, a text that holds none of these is not read

    def may_be_in(self, text: str) -> bool:
        return any(marker in text for marker in self.markers)


LANGUAGES = (
    Language(pytest.read, ("E   ", ".py:")),
    Language(python.read, ('File "', "Traceback (most")),
    Language(jvm.read, (".java:", ".kt:", ".scala:", ".groovy:", "(Unknown Source)", "java.")),
    Language(javascript.read, ("js:", "ts:", "sx:", ".vue:", "node:")),
    Language(go.read, (".go:", "panic: ")),
    Language(ginkgo.read, (".go:",)),
    Language(rust.read, ("panicked at ",)),
    Language(ruby.read, (":in ", ".rb:")),
    Language(dotnet.read, (":line ", "at System.")),
    Language(php.read, (".php",)),
    Language(googletest.read, (".cc", ".cpp", ".cxx", ": Failure", "unknown file")),
)
