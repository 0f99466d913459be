"""A small program that ends our child processes if we are killed before we can.

It reads lines such as "+4711" and "-4711": that process has started, or has been dealt with. Its input
closes when its parent dies, however that happens. It imports nothing of ours, so that it starts quickly.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def kill_group(pid: int) -> None:
    """End the process with this id, which leads a process group, and all that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        # macOS answers PermissionError for a group whose processes have all exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def main() -> None:
    running = set()
    for line in sys.stdin:
        pid = int(line[1:])
        if line.startswith("+"):
            running.add(pid)
        else:
            running.discard(pid)
    for pid in running:
        kill_group(pid)


if __name__ == "__main__":
    main()
