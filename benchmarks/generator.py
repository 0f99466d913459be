"""The simulated suite that the benchmarks share: one test in 50 fails one time in ten."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

TESTS = 10_000


def classname(test):
    return f"tests.area_{test // 1000}.test_module_{test // 40}"


def failure_text(test, rng):
    """Return the test's traceback, or None if it passes this time."""
    if test % 50 or rng.random() >= 0.1:
        return None
    return timeout_trace(test, rng)


def timeout_trace(test, rng):
    return (
        f"{classname(test).replace('.', '/')}.py:12: in test_case_{test}\n    client.fetch()\n"
        f"shop/service_{test // 40}.py:80: in fetch\n    raise TimeoutError(reason)\n"
        f"E   TimeoutError: nothing came from port {rng.randrange(30000, 60000)}"
    )


def write_report(file, at, rng, tests=TESTS):
    with file.open("w") as report:
        report.write(f'<testsuite name="pytest" timestamp="{at.isoformat()}">')
        for test in range(tests):
            text = failure_text(test, rng)
            seconds = rng.lognormvariate(-3, 1)
            attributes = f'classname="{classname(test)}" name="test_case_{test}" time="{seconds:.3f}"'
            if text:
                report.write(f"<testcase {attributes}><failure>{text}</failure></testcase>")
            else:
                report.write(f"<testcase {attributes}/>")
        report.write("</testsuite>")


def write_history(folder: Path, runs, days=28, seed=1):
    """Write a report for each run, named as `flakeboard import --history` takes them."""
    rng = random.Random(seed)
    now = datetime.now(UTC)
    folder.mkdir(parents=True)
    for run in range(runs):
        at = now - timedelta(days=days) * (1 - run / runs)
        write_report(folder / f"{run:05}-{rng.getrandbits(160):040x}.xml", at, rng)
    return folder
