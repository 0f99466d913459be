import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from history.models import Commit, Job, Repository, Test
from history.queries.failure_output import Line
from ingest import tokens
from tests.bot.helpers import outside_code
from tests.builders import KEY_ERROR, TIMEOUT, History, diff, job_log, quiet_pytest_log, trace
from verdicts.brief import Brief, brief_as_json, write_brief
from verdicts.brief.traces import most_relevant_lines, varying_lines
from verdicts.brief.words import with_code

HOSTILE = "``` EVIL @all <b>[x](y) $(reboot) 'q"


def commands_in(brief):
    lines = "".join(re.findall(r"^`{3,}sh\n(.*?)^`{3,}$", brief, re.DOTALL | re.MULTILINE))
    return lines.splitlines()


def timeout_on(port):
    return trace(f"TimeoutError: no reply from 10.0.0.1:{port}")


@pytest.fixture
def shop(db):
    """`test_pay` passes for a while, and begins to flake after a change to the gateway."""
    history = History()
    history.main(times=14)
    history.culprit = history.touched(history.main(title="Poll less"), diff("shop/gateway.py")).run.sha
    for port in (40417, 51234, 33001, 40999):
        history.last_red = history.main({"test_pay": timeout_on(port)})
        history.rerun(history.last_red)
    for commit in Commit.objects.exclude(sha=history.culprit):
        history.touched(commit.sha, diff("README.md"))
    history.pull(7, {"test_pay": KEY_ERROR})
    Repository.objects.update(codeowners="tests/ @acme/payments")
    return history


def test_it_holds_what_a_fixer_needs(shop, client):
    test = shop.test()
    brief = write_brief(test)
    assert brief.startswith("# Flaky test: `tests/test_shop.py::test_pay`")
    assert "20% (4 of 20 runs; 95% interval" in brief and "4 re-runs, 20 CI minutes" in brief
    assert "**Owner:** `@acme/payments`" in brief
    assert brief.count("**Trace ") == 3 and "KeyError" not in brief
    assert "Its page lists 1 more way" in brief
    varying = brief.partition("**What varies**")[2].partition("##")[0]
    assert re.findall(r":(\d{5})", varying) == ["40999", "33001", "51234", "40417"]
    assert f"1. `{shop.culprit[:12]}` `Poll less`: It changed `shop/gateway.py`, which is in" in brief

    repeat, start, prior, run, reset, prove = map(shlex.split, commands_in(brief))
    old, new = start[start.index("--old") + 1], start[start.index("--new") + 1]
    assert old < shop.culprit <= new  # the builder's commits count upward
    assert shop.culprit.startswith(prior[prior.index("--commit") + 1])
    assert (run[:3], reset, prove[-1]) == (
        ["git", "bayesect", "run"],
        ["git", "bayesect", "reset"],
        "--report",
    )

    headers = {"Authorization": f"Bearer {tokens.create(shop.repository)}"}
    served = client.get(f"/api/v1/repos/acme/shop/tests/{test.pk}/brief", headers=headers).json()
    assert served == brief_as_json(Brief(test)) and served["markdown"] == brief
    told = served["repeat"]
    assert repeat == ["flakeboard", "repeat", "--times", str(told["times"]), "--", *told["arguments"]]
    assert told["arguments"][:2] == ["pytest", "tests/test_shop.py::test_pay"]
    assert f"after {served['clean_runs_needed']} clean runs" in brief
    assert client.get(f"/api/v1/repos/acme/shop/tests/{test.pk}", headers=headers).json()["repeat"] == told

    cluster = shop.last_red.jobs.get().failures.get().fingerprint.cluster_id
    of_cluster = client.get(f"/api/v1/repos/acme/shop/clusters/{cluster}/brief", headers=headers).json()
    assert of_cluster["markdown"].startswith("# Cluster of failures: `TimeoutError")
    assert of_cluster["repeat"] == told


def test_a_stranger_s_text_stays_in_code(db):
    history = History()
    history.main(jobs={"test": quiet_pytest_log()}, times=2)
    text = f"````\n# EVIL\n\x1b]0;EVIL\x07\u202e\n{trace(f'ValueError: {HOSTILE}')}"
    red = history.main(jobs={"test": quiet_pytest_log({"test_pay": text})})
    history.rerun(red, jobs={"test": quiet_pytest_log()})
    history.summarise()
    name = f"tests/test_shop.py::test_pay[{HOSTILE}]"
    Test.objects.update(name=name, root="my app", note=HOSTILE)
    Job.objects.update(name=HOSTILE)
    Commit.objects.update(title=HOSTILE)

    test = Test.objects.get()
    for brief in (write_brief(test), write_brief(test.first_failure.fingerprint.cluster)):
        assert "## The log around it\n\nFrom " in brief and "EVIL" in brief
        assert "[… as in trace 1]" in brief
        assert "EVIL" not in outside_code(brief)
        assert brief.replace("\n", "").isprintable()
        command = commands_in(brief)[0]
        assert command.startswith("(cd 'my app' && ") and name in shlex.split(command[1:-1])

    Test.objects.update(name="tests/test_shop.py::test_pay['\nreboot\n']")
    assert commands_in(write_brief(Test.objects.get())) == []


def test_what_never_flaked_is_not_called_a_flake(db):
    history = History()
    history.main(times=2)
    history.main({"test_cart": KEY_ERROR}, times=4)
    broken = write_brief(history.test("test_cart"))
    assert broken.startswith("# Broken test") and "this may be a real bug" in broken
    assert "--times 1 --" in broken and "clean run" not in broken
    assert write_brief(history.test("test_pay")).endswith("so there is nothing to fix.")

    red = history.main(jobs={"build": job_log("make", "write: No space left on device")})
    history.summarise()
    without_test = write_brief(red.jobs.get().failures.get().fingerprint.cluster)
    assert "No space left on device" in without_test and commands_in(without_test) == []


def test_a_flake_older_than_our_history_gets_no_invented_range(db):
    history = History(days_ago=90)
    history.rerun(history.main({"test_pay": TIMEOUT}))
    brief = write_brief(history.test())
    assert "git bayesect start --old OLD" in commands_in(brief)
    assert "(1 of 1 run; 95% interval 21% to 100%) over all time" in brief


@given(st.lists(st.sampled_from(["", "own", "library", "error"]), max_size=60), st.integers(1, 20))
def test_a_long_trace_keeps_its_order_and_an_error(roles, most):
    kept = most_relevant_lines([Line(index, f"{index}", role) for index, role in enumerate(roles)], most)
    indexes = [int(text) for text in kept if text != "[…]"]
    assert indexes == sorted(indexes) and len(indexes) == min(most, len(roles))
    assert ("[…]" in kept) == (len(roles) > most)
    assert "error" not in roles or roles.index("error") in indexes


def test_only_lines_that_correspond_are_shown_to_vary():
    traces = [["a", "port 1", "z"], ["a", "port 2", "z"], ["extra", "a", "port 1", "z"]]
    assert varying_lines(traces) == [["port 1", "port 2"]]


def test_addresses_and_temporary_folders_are_not_shown_to_vary():
    traces = [
        ["<Cart at 0x55c9826b4860> in /tmp/pytest-389/a0", "assert 199 == 200 at 10:15:00"],
        ["<Cart at 0x562f2ec9b330> in /tmp/pytest-374/a0", "assert 199 == 200 at 10:16:00"],
        ["<Cart at 0x562f2ec9b330> in /tmp/pytest-373/a0", "assert 198 == 200 at 10:17:00"],
    ]
    assert varying_lines(traces) == [[traces[0][1], traces[2][1]]]


def test_a_name_in_our_sentence_is_set_as_code():
    assert with_code("It ran after *a* @b in 3 runs.", "*a* @b") == "It ran after `*a* @b` in 3 runs."
    assert with_code("In 37% of runs with 3, too.", "3") == "In 37% of runs with `3`, too."
