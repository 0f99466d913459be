"""Java, Kotlin and Scala: "Caused by" chains, suppressed exceptions and thread dumps."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from analysis.traces.model import MESSAGE_LINES, Frame, Role, Trace, indent_of, join_message, role_at

# at app//com.shop.Cart.total(Cart.java:12) ~[shop.jar:1.0]
_FRAME = re.compile(
    r"\s*+at (?:[\w.@-]*+/){0,2}+([\w$]++\.[^()]++)"
    r"\(([^():]+\.[a-z]{2,6}|Native Method|Unknown Source|SourceFile|<\w+>)(?::(-?\d{1,9}))?\)"
)
# Some exceptions print a code before their name, or the class that they wrap after it.
_HEAD = re.compile(
    r'\s*+(?:(Caused by|Suppressed): |Exception in thread "[^"]*+" )?(?:[A-Z_]{4,}+ )?'
    r"((?:[a-z_]\w*+\.)++[A-Z][\w$]*+)(?:\([\w.$]++\))?(?::(?: ?(.*))?)?$"
)
_SHORTENED = re.compile(r"\s*+(?:Caused by: )?((?:\w++\.)++[\w$]++) at ([\w$]++\.\w++):(\d{1,9})$")
_THROWABLE = re.compile(r"Exception|Error|Failure|Throwable")
_OMITTED = re.compile(r"\s*+(?:\.\.\. ?\d++ |\[\.\.\.|at |- (?:locked|waiting|parking))")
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
    dump_indent = -1
    while at < len(lines):
        if "at " not in lines[at] or not _FRAME.match(lines[at]):
            at += 1
        elif at and (
            _THREAD.match(lines[at - 1]) or (lines[at - 1] and indent_of(lines[at]) == dump_indent > 1)
        ):
            # A dump may sit inside a message, above the exception's own frames, so the floor stays.
            dump_indent = indent_of(lines[at])
            at = _frames(lines, at)[1]
        else:
            trace = _with_causes(lines, _head_above(lines, floor, at), at)
            yield trace
            floor = at = trace.last_line + 1
            dump_indent = -1
    if not floor:
        yield from _without_frames(lines)


def _without_frames(lines: list[str]) -> Iterator[Trace]:
    """A trace that was cut off before its frames, or that Gradle shortened to one place."""
    opening = next((at for at, line in enumerate(lines) if line), 0)
    if _HEAD.match(lines[opening]):
        yield _one(lines, opening, len(lines))
        return
    chain = [
        Trace(
            "jvm",
            found[1],
            "",
            (Frame(found[2], "", int(found[3]), "", True, "", at),),
            at,
            at,
            at,
            Role.REPORTED,
        )
        for at, line in enumerate(lines[:MESSAGE_LINES])
        if (found := _SHORTENED.match(line))
    ]
    for effect, cause in pairwise(chain):
        effect.cause, chain[0].last_line = cause, cause.last_line
    yield from chain[:1]


def _head_above(lines: list[str], floor: int, first_frame: int) -> int | None:
    """The line that names the exception. A long message may lie between it and the frames."""
    heads = [
        at for at in range(floor, first_frame) if _HEAD.match(lines[at]) and not _THREAD.match(lines[at])
    ]
    if not heads:
        return None
    if floor == 0 and not any(lines[: heads[0]]):
        return heads[0]  # a report's text opens with its exception, whatever the message quotes
    return next((at for at in reversed(heads) if _THROWABLE.search(lines[at].partition(": ")[0])), heads[-1])


def _with_causes(lines: list[str], head: int | None, first_frame: int) -> Trace:
    trace = last = _one(lines, head, first_frame)
    depth = max(indent_of(lines[trace.first_line]), indent_of(lines[first_frame]) - 1)
    while link := _link_below(lines, trace.last_line + 1, depth):
        at, is_cause = link
        below = _one(lines, at, _frames_start(lines, at))
        trace.last_line = below.last_line
        if is_cause:
            last.cause = below
            last = below
    _mark_own(trace)
    return trace


def _link_below(lines: list[str], at: int, depth: int) -> tuple[int, bool] | None:
    """The head of the exception that is linked at this line, and whether it is a cause."""
    following = [line.strip() for line in lines[at : at + 3]]
    if len(following) == 3 and following[:2] == ["", "Caused by:"] and _HEAD.match(following[2]):
        return at + 2, True  # Gradle's layout
    if following and (named := _HEAD.match(following[0])) and named[1]:
        # What is suppressed came from closing a resource, as did the causes indented beneath it.
        return at, named[1] == "Caused by" and indent_of(lines[at]) <= depth
    return None


def _frames_start(lines: list[str], head: int) -> int:
    for at in range(head + 1, min(len(lines), head + 50)):
        if _OMITTED.match(lines[at]):
            return at
        if lines[at].lstrip().startswith(("Caused by: ", "Suppressed: ")):
            break
    return head + 1


def _frames(lines: list[str], at: int) -> tuple[tuple[Frame, ...], int]:
    frames = []
    while at < len(lines):
        if found := _FRAME.match(lines[at]):
            path = found[2] if "." in found[2] else ""
            frames.append(Frame(path, found[1], max(0, int(found[3] or 0)), "", False, "", at))
        elif not _OMITTED.match(lines[at]):
            break
        at += 1
    return tuple(reversed(frames)), at


def _one(lines: list[str], head: int | None, first_frame: int) -> Trace:
    frames, end = _frames(lines, first_frame)
    named = None if head is None else _HEAD.match(lines[head])
    if head is None or not named:
        return Trace("jvm", "", "", frames, first_frame, end - 1, first_frame, Role.DUMP)
    below = takewhile(
        lambda line: not _THREAD.match(line), lines[head + 1 : min(first_frame, head + MESSAGE_LINES)]
    )
    role = role_at(lines, head)
    return Trace("jvm", named[2], join_message([named[3] or "", *below]), frames, head, end - 1, head, role)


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
