"""Go fails a test whenever one of its subtests fails. That is one failure, and it is the subtest's."""

from itertools import compress

from analysis.results import Failure, Outcome, Reading

_DEEPEST = 20
_FRAMING = ("=== ", "--- ")


def drop_echoes(reading: Reading) -> None:
    """Takes out the failures, and failed tries, of parents that have nothing of their own to say."""
    failures = {f.test.key: f for f in reading.failures if f.test and f.test.runner == "go"}
    echoes = set()
    for key, subtest in failures.items():
        package, _, title = key.partition(" ")
        parts = title.split("/", _DEEPEST)
        for depth in range(1, len(parts)):
            parent_key = f"{package} {'/'.join(parts[:depth])}"
            if (parent := failures.get(parent_key)) and _is_echo(parent, subtest):
                echoes.add(parent_key)
    if not echoes:
        return
    reading.failures = [f for f in reading.failures if not (f.test and f.test.key in echoes)]
    tries = zip(reading.tests, reading.outcomes, strict=True)
    kept = [outcome == Outcome.PASSED or test.key not in echoes for test, outcome in tries]
    reading.tests = list(compress(reading.tests, kept))
    reading.outcomes = bytearray(compress(reading.outcomes, kept))
    reading.seconds = list(compress(reading.seconds, kept))


def _is_echo(parent: Failure, subtest: Failure) -> bool:
    if subtest.passed_on_retry and not parent.passed_on_retry:
        return False
    return all(line.lstrip().startswith(_FRAMING) for line in parent.text.splitlines() if line.strip())
