"""Reports a second through one Celery worker and through two, on PostgreSQL and Redis.

python -m benchmarks.workers
"""

import tempfile
import time
from pathlib import Path

import psycopg

from benchmarks.generator import write_history
from tests.instances import Instance, Redis, postgres_database

REPORTS, WARM_UP = 240, 40
SUBMIT = """
from pathlib import Path
from history.store import add_repository
from ingest.files import submit
from ingest.upload_metadata import UploadMetadata
for file in sorted(Path({folder!r}).iterdir()):
    submit(add_repository("big/suite"), UploadMetadata(is_live=True), [(file.name, file.open("rb"))])
"""


def throughput(scratch, workers):
    broker = Redis()
    with postgres_database() as url, psycopg.connect(url, autocommit=True) as database:
        instance = Instance(scratch / f"home-{workers}", DATABASE_URL=url, REDIS_URL=broker.url)

        def time_at(stored):
            while database.execute("SELECT count(*) FROM history_report").fetchall()[0][0] < stored:
                time.sleep(0.2)
            return time.perf_counter()

        try:
            instance.run("migrate")
            instance.run("shell", "-v0", "-c", SUBMIT.format(folder=str(scratch / "reports")))
            for number in range(workers):
                instance.start(*f"celery -A flakeboard worker -Q live -c 1 -n worker{number}".split())
            instance.start("celery", "-A", "flakeboard", "beat")
            started = time_at(WARM_UP)
            return (REPORTS - WARM_UP) / (time_at(REPORTS) - started)
        finally:
            instance.stop()
            broker.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_history(Path(folder, "reports"), REPORTS)
        one, two = (throughput(Path(folder), workers) for workers in (1, 2))
    print(
        f"10,000-test reports a second: {one:.1f} with one worker, {two:.1f} with two ({two / one:.2f} times)"
    )
