"""Writes job logs as GitHub's runner does, and runs real test tools on a small project."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

from analysis.logs import read_log

SHOP = Path(__file__).parents[2] / "fixtures" / "logs" / "shop"
EXIT = "##[error]Process completed with exit code 1."
CANCELLED = "##[error]The operation was canceled."
# A Kubernetes runner prints this below each step's heading, and ends a failed step with three errors.
HOOK = """\
##[group]Run '/home/runner/k8s/index.js'
shell: /home/runner/externals/node20/bin/node {0}
##[endgroup]"""
HOOK_EXIT = f"""\
##[error]Error: failed to run script step: command terminated with non-zero exit code: exit code 1
{EXIT}
##[error]Executing the custom container implementation failed. Please contact your administrator."""
TRACE = """\
Traceback (most recent call last):
  File "/home/runner/work/shop/shop/seed.py", line 4, in <module>
    load(prices)
KeyError: 'tea'"""


def step(command, *output, env=""):
    details = ["with:"] if "@" in command else [f"\x1b[36;1m{command}\x1b[0m", "shell: /usr/bin/bash -e {0}"]
    details += ["env:", f"  {env}"] if env else []
    return "\n".join([f"##[group]Run {command.splitlines()[0]}", *details, "##[endgroup]", *output])


def job(*steps, ends=True):
    parts = ["Current runner version: '2.330.0'", *steps, *["Cleaning up orphan processes"] * ends]
    return "".join(f"2026-03-01T10:00:00.1234567Z {line}\n" for line in "\n".join(parts).split("\n"))


def read(log, **hints):
    return read_log(io.BytesIO(log.encode() if isinstance(log, str) else log), **hints)


def tries(reading):
    """Each test's outcomes, by title, as in {"test_total": "RETRIED PASSED"}."""
    found = {}
    for test, outcome in zip(reading.tests, reading.outcomes, strict=True):
        found.setdefault(test.title, []).append(("PASSED", "FAILED", "SKIPPED", "RETRIED")[outcome])
    return {title: " ".join(outcomes) for title, outcomes in found.items()}


def blamed(reading):
    return [(f.test and f.test.title, f.cause) for f in reading.failures if not f.passed_on_retry]


def session(*, passed=(), failed=(), verbose=True):
    """A pytest session in which the named tests of tests/test_cart.py pass or fail."""
    results = [(name, "PASSED") for name in passed] + [(name, "FAILED") for name in failed]
    lines = ["=== test session starts ==="]
    lines += [f"tests/test_cart.py::{name} {word} [100%]" for name, word in results if verbose]
    lines += ["=== FAILURES ==="] * bool(failed)
    for name in failed:
        lines += [f"___ {name} ___", f"tests/test_cart.py:9: in {name}", "    pay()", "E   OSError: declined"]
    lines += ["=== short test summary info ==="] * bool(failed)
    lines += [f"FAILED tests/test_cart.py::{name} - OSError: declined" for name in failed]
    return "\n".join([*lines, f"=== {len(failed)} failed, {len(passed)} passed in 0.12s ==="])


def run_in_shop(folder, *arguments):
    """What `python -m ARGUMENTS` prints in a copy of the project."""
    shutil.copytree(SHOP, folder, dirs_exist_ok=True)
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "DJANGO", "COV"))
    }
    env |= {"CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUNBUFFERED": "1", "COLUMNS": "80"}
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120
    )
    return done.stdout.decode()
