"""A log gives the same result however it was saved, wrapped or cut into blocks."""

import contextlib
import io
from dataclasses import replace
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.limits import LOG_LINE_BYTES, MB
from analysis.logs import decoding, explain, read_log
from analysis.logs.markers import MarkerFinder
from analysis.logs.runners.table import RUNNERS
from analysis.results import Cause, NotTestOutput, Unreadable
from tests.analysis.logs.jobs import CANCELLED, EXIT, TRACE, blamed, job, read, session, step, tries

OUTPUT = session(passed=["test_add"], failed=["test_café"]).replace("\n", "\n\n", 1)
LOG = job(step("pytest", OUTPUT, EXIT))


def summary(reading):
    return reading.tests, reading.outcomes, reading.failures, reading.log, reading.others_passed


@pytest.mark.parametrize(
    "saved",
    [
        *(LOG.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        ("\ufeff" + LOG).encode("utf-16-be"),
        ("\ufeff" + LOG).replace("\n", "\r\n").encode("utf-16-le"),
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r\r\n"),
        LOG.replace("\n", "\r"),
        LOG.rstrip(),
        LOG.replace(" ", "\xa0"),
        "".join(f"\x1b[32m{line}\x1b[0m\n" for line in LOG.splitlines()),
        LOG.replace("pay", "p\0ay"),
        LOG.replace("Z E ", "Z  10%\r 90%\r\x1b[KE "),
        *(LOG.replace("FAILED", f"{escape}[1;31mFAILED{escape}[0m") for escape in ("\x1b", "^[", "\ufffd")),
        LOG.replace("2026-03", "test\tUNKNOWN STEP\t2026-03"),
    ],
    ids=range(17),
)
def test_a_log_reads_the_same_however_it_was_saved(saved):
    assert summary(read(saved)) == summary(read(LOG))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_a_log_in_an_unmarked_encoding_loses_only_what_is_not_ascii(encoding):
    assert summary(read(LOG.encode(encoding))) == summary(read(LOG.replace("é", "\ufffd")))


@given(st.integers(0x80, 0xFF))
def test_a_stray_byte_does_not_change_how_the_rest_is_read(byte):
    assert summary(read(bytes([byte]) + b"\n" + LOG.encode())) == summary(read("\ufffd\n" + LOG))


@pytest.mark.parametrize(
    "prefix",
    ["#19 11.02 ", "web-1  | ", "(Worker pid=478) ", "[api] ", "web:test: ", "apps/web test: ", "@a/b: "],
)
def test_prefixes_are_taken_off(prefix):
    wrapped = job(step("pytest", *(prefix + line for line in OUTPUT.split("\n")), EXIT))
    assert summary(read(wrapped)) == summary(read(LOG))


def test_text_that_only_looks_like_a_prefix_stays():
    [failure] = read(job(step("./check", "[INFO] ", "[api] error: no route", EXIT))).failures
    assert failure.message == "[api] error: no route"


class Trickle(io.BytesIO):
    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def read(self, _=-1):
        return super().read(self.size)


@given(st.integers(1, 300))
def test_the_size_of_blocks_changes_nothing(size):
    log = job(step("./warm", *["é" * 90] * 30), step("pytest", OUTPUT, EXIT), step("./seed", TRACE, EXIT))
    assert summary(read_log(Trickle(log.replace("\n", "\r\n").encode(), size))) == summary(read(log))


MARKERS = sorted(set(chain.from_iterable(runner.markers for runner in RUNNERS)))


@given(st.lists(st.sampled_from([*MARKERS, "\n"]) | st.text(max_size=8), max_size=12))
def test_each_runner_is_found_at_the_first_line_with_one_of_its_markers(pieces):
    text = "\n" + "".join(pieces)
    expected = {}
    for runner in RUNNERS:
        positions = [text.index(marker) for marker in runner.markers if marker in text]
        if positions:
            expected[runner] = text.count("\n", 0, min(positions) + 1) - 1
    assert MarkerFinder(frozenset(RUNNERS)).find_first_lines(text) == expected


def test_a_finder_for_no_runners_finds_nothing():
    assert MarkerFinder(frozenset()).find_first_lines("\nTests run: 3") == {}


PIECES = [*OUTPUT.split("\n"), *TRACE.split("\n"), *step("pytest").split("\n"), EXIT, CANCELLED]
PIECES += ["Post job cleanup.", "Fatal Python error: Aborted", "tests/test_cart.py::test_add ", "=" * 70]
PIECES += ["##[warning]Attempt 1 failed", "tests/test_cart.py::test_add RERUN", "FAIL: test_a (b.C)"]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=60),
    st.sampled_from([None, Cause.TIMEOUT, Cause.RUNNER]),
    st.sampled_from([None, True, False]),
)
def test_any_jumble_of_lines_gives_a_sound_reading(lines, stopped, failed):
    with contextlib.suppress(NotTestOutput):
        log = read("\n".join(lines), stopped=stopped, failed=failed)
        keys = [failure.test.key for failure in log.failures if failure.test]
        assert len(keys) == len(set(keys))
        assert len(log.tests) == len(log.outcomes) == len(log.seconds)
        assert log.log.red == bool(blamed(log))
        assert log.log.red or not (failed or stopped)
        lasting = {f.test.key for f in log.failures if f.test and not f.passed_on_retry}
        assert lasting == {
            test.key for test, outcome in zip(log.tests, log.outcomes, strict=True) if outcome == 1
        }
        for failure in log.failures:
            assert replace(explain(failure, b"1234"), text="", message="") == replace(
                failure, text="", message=""
            )
            assert (
                0
                <= failure.excerpt.cause_line - failure.excerpt.first_line
                <= failure.excerpt.text.count("\n")
            )


def test_a_long_line_is_cut_and_the_rest_is_read():
    blocks = map(decoding.Cleaner().clean, decoding.read_blocks(io.BytesIO(b"a\n" + b"x" * MB + b"\nb\n")))
    assert "".join(blocks).split("\n") == ["", "a", "x" * LOG_LINE_BYTES, "b"]


def test_a_log_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "LOG_BYTES", MB)
    with pytest.raises(Unreadable, match="limit of 1 MB"):
        read(b"line\n" * MB)


def test_an_excerpt_outlives_megabytes_of_later_output():
    log = job(
        step("./warm", *map(str, range(100))), step("pytest", OUTPUT, EXIT), step("cat", *["x" * 999] * 3000)
    )
    excerpt = read(log).failures[0].excerpt
    assert log.split("\n")[excerpt.cause_line - 1].endswith("E   OSError: declined")
    assert log.split("\n")[excerpt.first_line - 1].endswith("Z " + excerpt.text.partition("\n")[0])


def test_kept_text_is_bounded_however_many_tests_fail():
    output = session(failed=[f"test_{n}" for n in range(1500)]).replace(
        "    pay()", "    pay()\n" * 40 + "x" * 9000
    )
    log = read(job(step("pytest", output, EXIT)))
    assert len(tries(log)) == len(log.failures) == 1500
    assert sum(len(f.text) + len(f.message) + len(f.excerpt.text) for f in log.failures) < 10 * MB
    assert log.failures[-1].text.endswith("OSError: declined")


def test_secrets_are_redacted_wherever_text_is_kept():
    token = "ghp_" + "a1B2" * 9
    key = ["-----BEGIN PRIVATE KEY-----", *["TUlJRXZRSUJBREFO" * 4] * 70, "-----END PRIVATE KEY-----"]
    log = read(
        job(
            step("pytest", OUTPUT.replace("declined", token), EXIT),
            step(f"./deploy {token}", *key, f"error: {token} was refused", EXIT),
        )
    )
    assert len(log.failures) == 2
    assert "a1B2" not in repr(log)
    assert "TUlJ" not in repr(log.failures[1])
