from analysis.grouping import compute_signature
from analysis.logs import explain
from tests.analysis.logs.jobs import EXIT, job, read, step


def deploy(number, *last):
    usual = [f"build {number} in /tmp/tmp{'xyz'[number % 3]}q", f"took {number}.5 s at {number * 999331:x}"]
    return read(job(step("./prepare", f"only in run {'xyz'[number % 3]}"), step("./deploy", *usual, *last)))


GREEN = deploy(1, "released").log.line_hashes


def test_an_unknown_failure_is_told_by_the_lines_that_the_green_log_lacks():
    [failure] = deploy(20, "the shelf is empty", EXIT).failures
    explained = explain(failure, GREEN)
    assert explained.text == explained.message == "the shelf is empty"
    assert explain(explained, GREEN) == explained


def test_the_new_lines_make_the_fingerprint():
    def fingerprint(number, line):
        return compute_signature(explain(deploy(number, line, EXIT).failures[0], GREEN)).fingerprint

    assert fingerprint(20, "the shelf is empty") == fingerprint(33, "the shelf is empty")
    assert fingerprint(20, "the shelf is empty") != fingerprint(20, "the till is locked")


def test_a_failure_with_a_cause_or_with_nothing_new_is_left_alone():
    for log in (deploy(2, "No space left on device", EXIT), deploy(2, EXIT)):
        assert explain(log.failures[0], GREEN) == log.failures[0]
        assert log.log.line_hashes == b""


def test_hashes_stay_small():
    words = [format(n, "b").replace("0", "x").replace("1", "y") for n in range(6000)]
    log = read(job(*(step("./talk", *words[start::20]) for start in range(20))))
    assert len(log.log.line_hashes) == 8192
