"""Java, Kotlin and Scala: "Caused by" chains, suppressed exceptions and thread dumps."""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace, indent_of, join_message

# at app//com.shop.Cart.total(Cart.java:12) ~[shop.jar:1.0]
_FRAME = re.compile(
    r"\s*+at (?:[\w.@-]*+/){0,2}+([\w$]++\.[^()]++)"
    r"\(([^():]+\.[a-z]{2,6}|Native Method|Unknown Source|SourceFile|<\w+>)(?::(-?\d{1,9}))?\)"
)
_HEAD = re.compile(
    r'\s*+(?:(Caused by|Suppressed): |Exception in thread "[^"]*+" )?'
    r"((?:[a-z_]\w*+\.)++[A-Z][\w$]*+)(?::(?: ?(.*))?)?$"
)
_THROWABLE = re.compile(r"Exception|Error|Failure|Throwable")
_OMITTED = re.compile(r"\s*+(?:\.\.\. ?\d++ |\[\.\.\.|at )")
_THREAD = re.compile(r'\s*+(?:"[^"]*+" .*(?:tid|Id|prio)=|java\.lang\.Thread\.State)')
_GENERATED = re.compile(r"\$\$|\$Proxy\d|\$MockitoMock|\.access\$\d")
_TEST_CLASS = re.compile(r"\.(?:Test[A-Z]\w*|\w*(?:Tests?|TestCase|IT|Spec|Suite))[.$]")

# The platform, and what runs tests.
_PLATFORM = (
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "groovy.",
    "clojure.", "android.", "org.codehaus.groovy.", "junit.", "org.junit.", "org.opentest4j.", "org.testng.",
    "org.gradle.", "worker.org.gradle.", "org.apache.maven.surefire.", "org.apache.tools.ant.", "sbt.",
    "org.scalatest.", "org.spockframework.", "io.kotest.", "org.hamcrest.", "org.assertj.",
)  # fmt: skip
# Libraries that most projects use. They are a project's own only when its tests are there too.
_COMMON = (
    "org.mockito", "org.easymock", "org.powermock", "org.awaitility", "org.testcontainers", "net.bytebuddy",
    "org.springframework", "org.hibernate", "io.netty", "io.grpc", "reactor.", "com.fasterxml.jackson",
    "com.google.common", "com.google.protobuf", "org.apache.commons", "org.slf4j",
)  # fmt: skip


def read(lines: list[str]) -> Iterator[Trace]:
    floor = at = 0  # no trace reaches above the floor, which keeps the search for heads linear
    while at < len(lines):
        if "at " in lines[at] and _FRAME.match(lines[at]):
            trace = _with_causes(lines, _head_above(lines, floor, at), at)
            yield trace
            at = trace.last_line
            floor = at + 1
        at += 1


def _head_above(lines: list[str], floor: int, first_frame: int) -> int | None:
    """The line that names the exception. A long message may lie between it and the frames."""
    if first_frame == floor:
        return None
    heads = [at for at in range(floor, first_frame) if _HEAD.match(lines[at])]
    if not heads:
        return None
    if not any(lines[: heads[0]]) if floor == 0 else False:
        return heads[0]  # a report's text opens with its exception, whatever the message quotes
    return next((at for at in reversed(heads) if _THROWABLE.search(lines[at].partition(": ")[0])), heads[-1])


def _with_causes(lines: list[str], head: int | None, first_frame: int) -> Trace:
    trace = last = _one(lines, head, first_frame)
    depth = indent_of(lines[trace.first_line])
    while (at := trace.last_line + 1) < len(lines) and (named := _HEAD.match(lines[at])) and named[1]:
        below = _one(lines, at, _frames_start(lines, at))
        trace.last_line = below.last_line
        # What is suppressed came from closing a resource, as did the causes indented beneath it.
        if named[1] == "Caused by" and indent_of(lines[at]) <= max(depth, indent_of(lines[first_frame]) - 1):
            last.cause = below
            last = below
    _mark_own(trace)
    return trace


def _frames_start(lines: list[str], head: int) -> int:
    for at in range(head + 1, min(len(lines), head + 50)):
        if _OMITTED.match(lines[at]):
            return at
        if lines[at].lstrip().startswith(("Caused by: ", "Suppressed: ")):
            break
    return head + 1


def _one(lines: list[str], head: int | None, first_frame: int) -> Trace:
    frames, at = [], first_frame
    while at < len(lines):
        if found := _FRAME.match(lines[at]):
            path = found[2] if "." in found[2] else ""
            frames.append(Frame(path, found[1], max(0, int(found[3] or 0)), "", False, "", at))
        elif not _OMITTED.match(lines[at]):
            break
        at += 1
    named = None if head is None else _HEAD.match(lines[head])
    if head is None or not named:
        return Trace("jvm", "", "", tuple(frames[::-1]), first_frame, at - 1, first_frame, Role.DUMP)
    message = [named[3] or "", *lines[head + 1 : first_frame]]
    if dump := next((n for n, line in enumerate(message) if _THREAD.match(line)), 0):
        # The message holds a thread dump, so these frames are some other thread's.
        frames, message = [], message[:dump]
    role = Role.UNCAUGHT if head and any(lines[max(0, head - 3) : head]) else Role.REPORTED
    return Trace("jvm", named[2], join_message(message), tuple(frames[::-1]), head, at - 1, head, role)


def _mark_own(trace: Trace) -> None:
    """A JVM frame has no path to judge by, so its package is compared with the test's."""
    chain = trace.chain
    names = (frame.function for link in chain for frame in link.frames)
    test = next((name for name in names if not name.startswith(_PLATFORM) and _TEST_CLASS.search(name)), "")
    foreign = _PLATFORM + tuple(library for library in _COMMON if not test.startswith(library))
    top, _, rest = test.partition(".")
    organisation = f"{top}.{rest.partition('.')[0]}"[: len(top) + 5] if len(top) <= 3 and test else ""
    for link in chain:
        link.frames = tuple(
            frame._replace(own=True)
            if frame.function.startswith(organisation)
            and not frame.function.startswith(foreign)
            and not _GENERATED.search(frame.function)
            else frame
            for frame in link.frames
        )
