"""Measures `read_log` in CPU time and peak memory, on simulated logs or on files.

python -m benchmarks.log_reading [--megabytes 500] [FILE...]
"""

import argparse
import io
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from analysis.logs import read_log

STAMP = "2026-03-01T10:00:00.1234567Z "
SESSION = "=" * 29 + " test session starts " + "=" * 30


def build(n: int) -> list[str]:
    return [
        f"[{n}/900000] \x1b[32mBuilding CXX object\x1b[0m src/orders/CMakeFiles/orders.dir/part_{n}.cpp.o"
    ]


def chatty_tests(n: int) -> list[str]:
    logged = f"10:00:{n % 60:02} INFO shop.orders.client: POST /v1/orders/{n} answered 201 in {n % 97} ms"
    return [f"tests/test_m{n // 40}.py::test_case_{n} ", *[logged] * 50, "PASSED"]


def only_names(n: int) -> list[str]:
    return [f"tests/orders/test_module_{n // 40}.py::TestCheckout::test_case_{n}[card] PASSED        [ 50%]"]


def only_go_names(n: int) -> list[str]:
    ending = [f"ok  \texample.com/shop/orders/part{n}\t0.1s"] * (n % 50 == 49)
    return [f"=== RUN   TestCheckout{n}/by_card", f"--- PASS: TestCheckout{n}/by_card (0.00s)", *ending]


def only_jest_names(n: int) -> list[str]:
    file = [f"PASS test/orders/part{n}.test.js", "  Checkout"] * (n % 40 == 0)
    return [*file, f"    ✓ pays for order {n} with a card that was saved before (3 ms)"]


def failures(n: int) -> list[str]:
    frames = [
        f"shop/orders/step_{depth}.py:{n}: in handle\n    return forward(order)" for depth in range(200)
    ]
    return [*["=== FAILURES ==="] * (n == 0), f"___ test_case_{n} ___", *frames, "E   OSError: declined"]


def endless_line(n: int) -> list[str]:
    return ["tests/test_a.py::test_a[" + "] <- " * 400_000]


SHAPES = {
    "a build's output": build,
    "pytest -vs, 50 logged lines a test": chatty_tests,
    "pytest -v, a new test on every line": only_names,
    "go test -v, nothing but new tests": only_go_names,
    "jest --verbose, a new test on every line": only_jest_names,
    "nothing but failures": failures,
    "lines of 2 MB": endless_line,
}


def simulated(shape: Callable[[int], list[str]], size: int) -> Iterator[bytes]:
    start = [
        "##[group]Run ./ci",
        "./ci",
        "##[endgroup]",
        *[SESSION] * (shape not in (build, only_go_names, only_jest_names)),
    ]
    for n in count():
        lines = "\n".join([*start * (n == 0), *shape(n)]).split("\n")
        chunk = "".join(f"{STAMP}{line}\n" for line in lines).encode()
        yield chunk
        size -= len(chunk)
        if size <= 0:
            break
    yield f"{STAMP}##[error]Process completed with exit code 1.\n".encode()


def measure(name: str, megabytes: int) -> str:
    with TemporaryFile() as log:
        log.writelines(simulated(SHAPES[name], megabytes * 10**6))
        size = log.tell()
        log.seek(0)
        started = time.process_time()
        read_log(log)
        return row(f"simulated: {name}", size, time.process_time() - started)


def measure_files(paths: list[Path]) -> Iterator[str]:
    logs = [path.read_bytes() for path in paths]
    for label in ("first reading", "again, with the tests' names known"):
        started = time.process_time()
        for log in logs:
            read_log(io.BytesIO(log))
        yield row(f"{len(logs)} files, {label}", sum(map(len, logs)), time.process_time() - started)


def row(label: str, size: int, seconds: float) -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{label:52} {size / 1e6:5.0f} MB {size / 1e6 / seconds:6.1f} MB a CPU-second {peak:5.0f} MB at peak"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    if options.files:
        print(*measure_files(options.files), sep="\n")
        return
    # A process for each shape, so that each has a peak of its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in SHAPES:
            print(pool.submit(measure, name, options.megabytes).result(), flush=True)


if __name__ == "__main__":
    main()
