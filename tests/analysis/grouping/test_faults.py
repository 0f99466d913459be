"""Real output of tests that flaked twice and then had a bug. See tests/fixtures/faults/README.md."""

from pathlib import Path

import pytest

from analysis.grouping import compute_signature
from analysis.junit import read_report
from tests.analysis.logs.runners.samples import red

FIXTURES = Path(__file__).parents[2] / "fixtures" / "faults"
TOOLS = sorted(path.parent.name for path in FIXTURES.glob("*/flake.log"))
REPORTS = sorted(f"{path.parent.name}/{path.stem}" for path in FIXTURES.glob("*/*.xml"))


def signatures(name):
    path = FIXTURES / name
    if path.suffix == ".log":
        parsed = red(path.read_text("utf-8"))
    else:
        with path.open("rb") as stream:
            parsed = read_report(stream)
    return {failure.test.key: compute_signature(failure) for failure in parsed.failures}


def parts(name):
    return {test: signature.parts for test, signature in signatures(name).items()}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_flake_is_recognised_again(tool):
    assert parts(f"{tool}/flake.log") == parts(f"{tool}/again.log") != {}
    assert not any(signature.is_generic for signature in signatures(f"{tool}/flake.log").values())


@pytest.mark.parametrize("tool", TOOLS)
def test_a_bug_is_not_taken_for_the_flake(tool):
    flakes, bugs = signatures(f"{tool}/flake.log"), signatures(f"{tool}/bug.log")
    assert flakes.keys() == bugs.keys()
    assert [test for test in flakes if flakes[test].fingerprint == bugs[test].fingerprint] == []


@pytest.mark.parametrize("run", REPORTS)
def test_the_log_and_the_report_agree(run):
    assert parts(f"{run}.log") == parts(f"{run}.xml")


def test_vitests_second_unhandled_error_is_not_hidden_by_the_first():
    def unhandled(*messages):
        lines = [" RUN  v3.2.7 /src/shop"]
        for message in messages:
            lines += ["⎯⎯⎯⎯ Unhandled Rejection ⎯⎯⎯⎯⎯", f"Error: {message}", " ❯ cart.test.js:4:17"]
            lines.append('This error originated in "cart.test.js" test file.')
        return compute_signature(red("\n".join(lines)).failures[0]).parts

    assert unhandled("too slow", "no total")[:2] == unhandled("too slow")
    assert ("also: message", "no total") in unhandled("too slow", "no total")
