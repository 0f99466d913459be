"""Flakeboard as real processes, on a data folder, a database and a Redis of their own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis
import requests

ROOT = Path(__file__).parent.parent
POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL", "postgres:///postgres")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, explain=str):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s. {explain()}"
        time.sleep(0.05)
    return result


def kill(process):
    """A power cut for the process and its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Instance:
    def __init__(self, home, **environment):
        home.mkdir(exist_ok=True)
        self.home, self.port, self.processes = home, free_port(), []
        self.url, self.log = f"http://127.0.0.1:{self.port}", home / "processes.log"
        self.http = requests.Session()
        self.http.trust_env = False
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"},
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "FLAKEBOARD_HOME": str(home),
            "FLAKEBOARD_PUBLIC": "1",
            "DATABASE_URL": "",
            "FLAKEBOARD_SERVER": "",
            **environment,
        }

    def run(self, *arguments, status=0, **environment):
        done = subprocess.run(
            ["flakeboard", *map(str, arguments)],
            env=self.environment | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done

    def start(self, *command, **environment):
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=self.environment | environment,
                cwd=self.home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def serve(self, *flags):
        process = self.start("flakeboard", "serve", "--port", self.port, *flags)
        self.wait_until(lambda: self.get("/healthz"))
        return process

    def wait_until(self, condition, seconds=60):
        return wait_until(condition, seconds, lambda: self.log.read_text()[-3000:])

    def get(self, path):
        """The answer if it is 200, else None."""
        with suppress(requests.RequestException):
            answer = self.http.get(self.url + path, timeout=30)
            return answer if answer.status_code == 200 else None
        return None

    def api(self, path):
        answer = self.get(f"/api/v1/repos/{path}")
        return answer and answer.json()

    def evaluate(self, expression, module="tests.builders"):
        """An expression over a module's names, in a process that has this instance's database."""
        program = f"from {module} import *; import json; print(json.dumps({expression}))"
        return json.loads(self.run("shell", "-v0", "-c", program, PYTHONPATH=str(ROOT)).stdout)

    def stop(self):
        while self.processes:
            kill(self.processes.pop())
        self.http.close()


@contextmanager
def postgres_database():
    """The URL of a new, empty database."""
    name = f"flakeboard_{uuid.uuid4().hex}"
    try:
        server = psycopg.connect(POSTGRES_URL, autocommit=True, connect_timeout=5)
    except psycopg.OperationalError:
        pytest.skip("No PostgreSQL server answers at TEST_POSTGRES_URL.")
    with server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            parts = urlsplit(POSTGRES_URL)
            yield f"{parts.scheme}://{parts.netloc}/{name}{'?' * bool(parts.query)}{parts.query}"
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Redis:
    """A server of the test's own, which it may flush and kill."""

    def __init__(self):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed.")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
        wait_until(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False

    def stop(self):
        self.client.close()
        kill(self.process)
