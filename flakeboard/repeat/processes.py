"""Starts child processes, never through a shell, and sees that none outlives us.

Each child leads a process group of its own, so its id is enough to end whatever it has started.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import IO, Self

from flakeboard.repeat import guard

Process = subprocess.Popen[bytes]

# After an interrupt, a runner gets this long to say where it was and to close its browsers and servers.
GRACE_SECONDS = 3
_BARE_PYTHON = (sys.executable, "-I", "-S")
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")  # Windows lacks the last


class Children:
    """Inside its `with` block, Ctrl-C and the like only set `stop_signal`, and so cut no step in half."""

    def __init__(self) -> None:
        self.stop_signal = 0
        self._running: list[Process] = []

    def __enter__(self) -> Self:
        self._guard = subprocess.Popen(
            [*_BARE_PYTHON, guard.__file__], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        self._old_handlers = {}
        for name in _STOP_SIGNALS:
            number = getattr(signal, name, None)
            # Under nohup, a hang-up is meant to be ignored.
            if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):
                self._old_handlers[number] = signal.signal(number, self._note_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._running:
            self.interrupt(process)
        deadline = time.monotonic() + GRACE_SECONDS
        for process in list(self._running):
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            self.end(process)
        self._guard.communicate()
        for number, handler in self._old_handlers.items():
            signal.signal(number, handler)

    def start(self, arguments: Sequence[str], output: IO[bytes] | int, folder: Path | None = None) -> Process:
        environment = dict(os.environ)
        environment.pop("FLAKEBOARD_TOKEN", None)  # a test may print its environment into a log that we keep
        process = subprocess.Popen(
            arguments,
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._running.append(process)
        self._tell_guard(f"+{process.pid}")
        return process

    def start_cpu_load(self, processes: int) -> None:
        for _ in range(processes):
            self.start([*_BARE_PYTHON, "-c", "while True: pass"], subprocess.DEVNULL)

    def interrupt(self, process: Process) -> None:
        """Do to it what Ctrl-C would."""
        if sys.platform == "win32":
            guard.kill_group(process.pid)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGINT)

    def end(self, process: Process) -> int:
        """End it if it still runs, and whatever it has left running. Return its exit status."""
        # Windows finds children only through a living parent, and soon reuses a dead one's id.
        if sys.platform != "win32" or process.poll() is None:
            guard.kill_group(process.pid)
        status = process.wait()
        self._running.remove(process)
        self._tell_guard(f"-{process.pid}")
        return status

    def _tell_guard(self, line: str) -> None:
        assert self._guard.stdin
        with suppress(BrokenPipeError):  # we can do without it, unless we are killed too
            self._guard.stdin.write(f"{line}\n".encode())

    def _note_signal(self, number: int, frame: FrameType | None) -> None:
        self.stop_signal = number
