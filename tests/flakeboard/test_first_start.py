"""Commands that start at the same moment on a data folder and a database that don't exist yet."""

import subprocess
import sys

import pytest

from tests.instances import Instance

COMMANDS = [("token", "acme/shop"), ("token", "acme/shop"), ("migrate",)]


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def test_commands_started_together_all_succeed(database, tmp_path, request):
    instance = Instance(tmp_path / "home")
    if database == "postgresql":
        instance.environment["DATABASE_URL"] = request.getfixturevalue("database_url")
    try:
        processes = [instance.start("flakeboard", *command) for command in COMMANDS]
        statuses = [process.wait() for process in processes]
    finally:
        instance.stop()
    assert statuses == [0] * len(COMMANDS), instance.log.read_text()
    assert instance.evaluate("[Repository.objects.count(), Token.objects.count()]", "ingest.tokens") == [1, 2]


# Says that it is ready, and makes the key only when told to, so that all processes do so at once.
MAKE_KEY = """
from flakeboard import environment
print(flush=True)
input()
print(environment.secret_key(environment.home()))
"""


def test_processes_started_together_agree_on_one_secret_key(instance, tmp_path):
    home = tmp_path / "not" / "made" / "yet"
    processes = []
    for _ in range(4):
        process = subprocess.Popen(
            [sys.executable, "-c", MAKE_KEY],
            env=instance.environment | {"FLAKEBOARD_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    keys = {process.communicate()[0].strip() for process in processes}
    assert keys == {(home / "secret-key").read_text()}
    assert len(keys.pop()) >= 50
