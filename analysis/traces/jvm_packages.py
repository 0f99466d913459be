"""Tells which frames of a JVM trace are the project's own, and where their files are likely to be.

A JVM frame has no path to judge by, so its package is compared with the package of the test.
"""

import re

from analysis.traces.model import Frame, Trace

# The platform, and what runs tests.
_PLATFORM_PACKAGES = (
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "groovy.",
    "clojure.", "android.", "org.codehaus.groovy.", "junit.", "org.junit.", "org.opentest4j.", "org.testng.",
    "org.gradle.", "worker.org.gradle.", "org.apache.maven.surefire.", "org.apache.tools.ant.", "sbt.",
    "org.scalatest.", "org.spockframework.", "io.kotest.", "org.hamcrest.", "org.assertj.",
)  # fmt: skip
# Libraries that most projects use. One is a project's own only when the test is in it too.
_COMMON_LIBRARIES = (
    "org.mockito", "org.easymock", "org.powermock", "org.awaitility", "org.testcontainers", "net.bytebuddy",
    "org.springframework", "org.hibernate", "io.netty", "io.grpc", "reactor.", "com.fasterxml.jackson",
    "com.google.common", "com.google.protobuf", "org.apache.commons", "org.slf4j",
)  # fmt: skip
# com.shop.Cart$$EnhancerByCGLIB$$1a2b.total, com.sun.proxy.$Proxy12.total
_GENERATED_CODE = re.compile(r"\$\$|\$Proxy\d|\$MockitoMock|\.access\$\d")
# com.shop.CartTest.addsPrices, com.shop.TestCart.addsPrices
_TEST_CLASS = re.compile(r"\.(?:Test[A-Z]\w*|\w*(?:Tests?|TestCase|IT|Spec|Suite))[.$]")
_MAX_DOMAIN_LENGTH = 3  # "com", "org", "io"
_ORGANISATION_LETTERS = 4  # only so many are compared, so com.shop and com.shopkit count as one


def mark_own_frames(trace: Trace) -> None:
    """Sets `own` on the project's frames in the trace and its causes."""
    chain = trace.chain
    test_method = _find_test_method(chain)
    own_prefix = _organisation_prefix(test_method)
    other_libraries = [library for library in _COMMON_LIBRARIES if not test_method.startswith(library)]
    library_prefixes = _PLATFORM_PACKAGES + tuple(other_libraries)

    for error in chain:
        frames = []
        for frame in error.frames:
            function = frame.function
            in_project = function.startswith(own_prefix) and not function.startswith(library_prefixes)
            if in_project and not _GENERATED_CODE.search(function):
                frame = frame._replace(own=True)
            frames.append(frame)
        error.frames = tuple(frames)


def path_from_package(frame: Frame) -> str:
    """Returns "com/shop/Cart.java" for com.shop.Cart.total(Cart.java:12)."""
    package = frame.function.rpartition("/")[2].split(".")[:-2]  # less the class and the method
    return "/".join([*package, frame.path])


def _find_test_method(chain: list[Trace]) -> str:
    """Returns the full name of the outermost method in a test class, or "" if there is none."""
    for error in chain:
        for frame in error.frames:
            if not frame.function.startswith(_PLATFORM_PACKAGES) and _TEST_CLASS.search(frame.function):
                return frame.function
    return ""


def _organisation_prefix(test_method: str) -> str:
    """Returns how the project's packages start: "com.exam" for a test in com.example.shop.

    Returns "", which every package starts with, if the test's package is not a reversed domain name.
    """
    domain, _, rest = test_method.partition(".")
    if not test_method or len(domain) > _MAX_DOMAIN_LENGTH:
        return ""
    organisation = rest.partition(".")[0]
    return f"{domain}.{organisation[:_ORGANISATION_LETTERS]}"
