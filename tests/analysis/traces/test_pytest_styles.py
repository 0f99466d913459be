"""Runs the real pytest, so that a change in how it prints arrives as a failing test."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pytest

from analysis.grouping import compute_signature
from analysis.results import Cause, Failure
from analysis.traces import Role, find_traces, main_trace

TESTS = """
import traceback


def price(item):
    return {}[item]


def total(item):
    try:
        return price(item)
    except KeyError as error:
        raise LookupError("no price") from error


def test_chain():
    total("tea")


def test_assertion():
    count = 2
    assert count == 3


def test_noise():
    try:
        price("milk")
    except KeyError:
        traceback.print_exc()
    raise OSError("the till is stuck")


def test_unnamed_function():
    sorted([0], key=lambda count: 1 / count)


def test_syntax():
    compile("def (", "till.py", "exec")
"""
STYLES = ["--tb=auto", "--tb=long", "--tb=short", "--tb=native", "--showlocals"]


@cache
def run(style):
    """What pytest prints, and the text of each failure in its report."""
    with TemporaryDirectory() as folder:
        Path(folder, "test_cart.py").write_text(TESTS)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", style, "--junitxml=report.xml", "-pno:cacheprovider"],
            cwd=folder,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
            capture_output=True,
            text=True,
            check=False,
        )
        cases = ElementTree.parse(Path(folder, "report.xml")).iter("testcase")
        return done.stdout, {case.get("name"): case.find("failure").text for case in cases}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_trace(style):
    traces = {name: main_trace(find_traces(text)) for name, text in run(style)[1].items()}

    chain = traces["test_chain"]
    assert [(link.exception, link.message) for link in chain.chain] == [
        ("LookupError", "no price"),
        ("KeyError", "'tea'"),
    ]
    assert [(frame.function, frame.line, frame.source) for frame in chain.frames if frame.own] == [
        ("test_chain", 17, 'total("tea")'),
        ("total", 13, 'raise LookupError("no price") from error'),
    ]
    assertion = traces["test_assertion"]
    assert (assertion.exception, assertion.message) == ("AssertionError", "assert 2 == 3")
    assert assertion.frames[-1].source == "assert count == 3"
    assert (traces["test_syntax"].exception, traces["test_syntax"].message) == (
        "SyntaxError",
        "invalid syntax",
    )


@pytest.mark.parametrize("style", ["--tb=long", "--tb=short", "--showlocals"])
def test_every_style_gives_the_same_fingerprints(style):
    def fingerprints(style):
        return [
            compute_signature(Failure(None, Cause.TEST, text)).fingerprint for text in run(style)[1].values()
        ]

    assert fingerprints(style) == fingerprints(STYLES[0])


@pytest.mark.parametrize("style", ["--tb=short", "--tb=native"])
def test_a_traceback_in_captured_output_was_only_logged(style):
    logged = [trace for trace in find_traces(run(style)[0]) if trace.role is Role.LOGGED]
    assert [(trace.exception, trace.message) for trace in logged] == [("KeyError", "'milk'")]


def test_the_line_style_gives_the_error_and_its_location():
    traces = find_traces(run("--tb=line")[0])
    found = [(trace.exception, trace.message, trace.frames[-1].line) for trace in traces if trace.frames]
    assert ("LookupError", "no price", 13) in found
    assert ("AssertionError", "assert 2 == 3", 22) in found
