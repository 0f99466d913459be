"""The languages that we read. A new one is a module with `read`, and a line here."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from analysis.traces import dotnet, ginkgo, go, googletest, javascript, jvm, php, pytest, python, ruby, rust
from analysis.traces.model import Trace


class Language(NamedTuple):
    read: Callable[[list[str]], Iterator[Trace]]
    signs: tuple[str, ...]  # a text with none of these is not read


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
