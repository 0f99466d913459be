"""What the gate, a comment and a test's insights cost as a repository's jobs grow in number.

    python -m benchmarks.many_jobs [--jobs 10000 300000] [--shape matrix|shards] [--flake recent|always|old]

With `--postgres URL` it makes a database for each size on that server, and drops it afterwards.
Each size is filled in one process and measured in another, so that memory is that of the requests alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from urllib.parse import urlsplit

SHAPES = ("matrix", "shards")
FLAKES = ("recent", "always", "old")


@contextmanager
def new_database(server_url):
    """Yield the URL of an empty database on a PostgreSQL server. Without a server, yield "" for SQLite."""
    if not server_url:
        yield ""
        return
    import psycopg

    name = f"flakeboard_benchmark_{os.getpid()}"
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            parts = urlsplit(server_url)
            yield f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}"
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def measure(jobs, options):
    with tempfile.TemporaryDirectory() as home, new_database(options.postgres) as url:
        environment = os.environ | {"FLAKEBOARD_HOME": home, "DATABASE_URL": url}
        command = [sys.executable, "-m", "benchmarks.many_jobs_history", options.shape]
        figures = {}
        for step in (["fill", options.flake, str(jobs)], ["measure"]):
            done = subprocess.run(command + step, env=environment, check=True, stdout=subprocess.PIPE)
            figures |= json.loads(done.stdout)
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, nargs="+", default=[10_000, 300_000])
    parser.add_argument(
        "--shape",
        choices=SHAPES,
        default="matrix",
        help="30 variants that run the same tests, or 30 shards that are dealt their tests anew each run",
    )
    parser.add_argument(
        "--flake",
        choices=FLAKES,
        default="recent",
        help="a test flaked three times lately, in one run of 100 throughout, or three times at the start",
    )
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()

    results = [measure(jobs, options) for jobs in options.jobs]
    print(f"{'jobs':40}" + "".join(f"{jobs:>12,}" for jobs in options.jobs) + "      growth")
    for name in results[0]:
        values = "".join(f"{figures[name]:12,.0f}" for figures in results)
        print(f"{name:40}{values}{results[-1][name] / results[0][name]:12.2f}")


if __name__ == "__main__":
    main()
