"""A small suite that real pytest runs. `test_pay` flakes when told to, and can be given a real bug."""

import os
import subprocess
import sys
import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.utils import timezone

from history import triage
from tests.builders import History, job_log

SUITE = """
import os
import pytest

MISHAP = os.environ["MISHAP"]
calls = []


def charge(amount):
    calls.append(amount)
    if MISHAP in ("flake", "both") or (MISHAP == "hiccup" and len(calls) == 1):
        raise TimeoutError(f"no reply from port {40000 + os.getpid() % 9999}")
    return {"paid": amount + (MISHAP == "bug")}


def test_pay():
    assert charge(12) == {"paid": 12}


@pytest.mark.parametrize("item", range(11))
def test_cart(item):
    assert not (MISHAP == "both" and item == 3), "the cart lost an item"
"""


class Output(NamedTuple):
    report: bytes
    log: bytes


@cache
def run_suite(mishap="", *options):
    """`mishap`: none, "flake", "hiccup" (only the first try), "bug" or "both" (another test fails too)."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_shop.py").write_text(SUITE)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--junitxml=junit.xml", *options],
            cwd=folder,
            env={"MISHAP": mishap, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
            check=False,
        )
        log = job_log("pytest", *done.stdout.splitlines(), red=bool(done.returncode))
        return Output(Path(folder, "junit.xml").read_bytes(), log)


def flaky_history():
    """On main, `test_pay` has flaked, and passed when re-run."""
    history = History(days_ago=2)
    history.main(jobs={"test": run_suite().report})
    red = history.main(jobs={"test": run_suite("flake").report}, conclusion="failure")
    history.rerun(red, jobs={"test": run_suite().report})
    history.summarise()
    return history


def quarantine(repository, title="test_pay"):
    test = repository.tests.get(title=title)
    triage.quarantine(
        test,
        owner="payments",
        reason="Slow sandbox",
        expires_at=timezone.now() + timedelta(days=7),
        by="admin",
    )
    return test.quarantines.get()
