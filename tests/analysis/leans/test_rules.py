"""The rules of a lean, on hand-made histories of `tests/payments/test_pay.py::test_pay`."""

from dataclasses import replace

import pytest

from analysis import identity
from analysis.diffs import ChangedFile, Diff
from analysis.leans import locate
from analysis.leans.errors import describe_error
from analysis.leans.precedents import Precedent, closest_resemblance
from analysis.leans.rules import LeanInputs, lean_of
from analysis.leans.track_record import TrackRecord
from analysis.results import Cause, Failure
from tests.analysis.stats.hand_made import KEY_ERROR, LINUX, PASSED, TIMEOUT, WINDOWS, HandMade
from tests.builders import trace

TEST = identity.from_pytest("tests/payments/test_pay.py::test_pay")
IN_TRACE, IN_PACKAGE, FAR, LOCK = "shop/gateway.py", "shop/payments/tax.py", "reports/sales.py", "uv.lock"


def error(title, place="wait"):
    return describe_error(title, title.partition(":")[0], place, Cause.TEST, is_generic=False, has_test=True)


ERRORS = {
    TIMEOUT.fingerprint: error("TimeoutError: no reply"),
    KEY_ERROR.fingerprint: error("KeyError: 'rate'", "total"),
}


def leaning(history, job, *paths, others=(), is_complete=True):
    def precedent(failure):
        return Precedent(
            failure.job, 1, TEST.name, TEST.file, ("payments",), ERRORS[failure.info.fingerprint]
        )

    record = TrackRecord(history.failure(job), history.assessment())
    own = list(map(precedent, record.came_and_went()))
    inputs = LeanInputs(
        judgement=history.judgement(job),
        diff=Diff(tuple(ChangedFile(path, path) for path in paths), is_complete),
        record=record,
        locate=lambda: locate(Failure(TEST, Cause.TEST, trace())),
        find_resemblance=lambda: closest_resemblance(precedent(record.failure), own, others),
    )
    return lean_of(inputs)


def leans(history, job, **options):
    """The leans if the change touched the trace, the package, other code, a lock file, or the README."""
    paths = (IN_TRACE, IN_PACKAGE, FAR, LOCK, "README.md")
    return [leaning(history, job, path, **options).lean for path in paths]


def sentences(*arguments, **options):
    return [clue.sentence for clue in leaning(*arguments, **options).clues]


@pytest.fixture
def history():
    history = HandMade()
    history.main(times=5)
    return history


def come_and_go(history, failure=TIMEOUT):
    job = history.main(failure)
    history.main()
    return job


def in_other_test(history, other_error, suite="tests/test_mail.py"):
    return [Precedent(history.main(), 2, "test_mail", suite, (), other_error)]


def test_an_error_that_was_never_seen(history):
    job = history.pull(1, TIMEOUT)
    assert leans(history, job) == ["yours", "yours", "unclear", "yours", "not_yours"]
    assert sentences(history, job, FAR, IN_TRACE) == [
        "You changed `shop/gateway.py`, which is in this trace."
    ]
    assert leaning(history, job, LOCK, FAR).lean == "unclear"
    assert leaning(history, job, "tests/search/test_index.py").lean == "not_yours"


def test_an_error_that_came_and_went(history):
    earlier = come_and_go(history)
    job = history.pull(1, TIMEOUT)
    assert history.verdict(job) == "new"
    assert leans(history, job) == ["unclear", "not_yours", "not_yours", "not_yours", "not_yours"]
    assert [link.run for link in leaning(history, job, FAR).clues[0].links] == [earlier.run]


def test_a_known_flake_is_doubted_only_if_its_code_was_changed(history):
    history.flake()
    job = history.pull(1, TIMEOUT)
    assert leans(history, job) == ["unclear", "not_yours", "not_yours", "not_yours", "not_yours"]
    assert sentences(history, job, is_complete=False)[-1] == "We don't know which files were changed."


def test_a_wrong_value_in_a_flaky_test_is_not_taken_for_its_flake(history):
    history.flake()
    assert leans(history, history.pull(1, KEY_ERROR))[:4] == ["yours", "yours", "unclear", "unclear"]


def test_a_diff_that_is_unknown_or_cut_short_is_never_taken_for_nothing(history):
    come_and_go(history)
    job = history.pull(1, TIMEOUT)
    assert "not_yours" not in leans(history, job, is_complete=False)
    assert "only some of the files" in sentences(history, job, "README.md", is_complete=False)[-1]
    assert leaning(history, job, is_complete=False).lean == "unclear"
    assert leaning(history, job).lean == "unclear"
    assert leaning(history, history.pull(2, KEY_ERROR), IN_TRACE, is_complete=False).lean == "yours"


def test_the_same_error_in_another_test(history):
    others = in_other_test(history, error("TimeoutError: no reply", place="send"))
    job = history.pull(1, TIMEOUT)
    assert leans(history, job, others=others)[:3] == ["unclear", "not_yours", "not_yours"]
    assert (
        sentences(history, job, FAR, others=others)[0]
        == "The same error hit `test_mail` in the day before this run."
    )


def test_another_timeout_counts_only_if_the_change_is_far(history):
    others = in_other_test(history, error("ReadTimeout: gave up", place="send"))
    job = history.pull(1, TIMEOUT)
    assert leans(history, job, others=others)[:4] == ["unclear", "unclear", "not_yours", "unclear"]


@pytest.mark.parametrize(("place", "lean"), [("total", "not_yours"), ("elsewhere", "unclear")])
def test_a_wrong_value_in_another_test_must_be_at_the_same_place(history, place, lean):
    others = in_other_test(history, error("KeyError: 'rate'", place))
    assert leaning(history, history.pull(1, KEY_ERROR), FAR, others=others).lean == lean


def test_what_fails_again_is_no_probable_flake(history):
    first = history.pull(1, TIMEOUT)
    again = history.rerun(first, TIMEOUT)
    assert leans(history, again) == ["yours", "yours", "yours", "yours", "unclear"]
    assert leaning(history, first, "README.md").lean == "not_yours"  # it doesn't look ahead
    assert leaning(history, history.pull(2, {LINUX: TIMEOUT, WINDOWS: TIMEOUT}), FAR).lean == "yours"
    assert leaning(history, history.pull(3, replace(TIMEOUT, failed_tries=3)), FAR).lean == "yours"


def test_a_pass_on_the_same_commit(history):
    history.main()
    job = history.main(TIMEOUT, commit=history.tip)
    assert set(leans(history, job)) == {"not_yours"}
    history.main()
    on_pull = history.rerun(history.pull(1, PASSED), KEY_ERROR)
    assert leans(history, on_pull)[:3] == ["unclear", "not_yours", "not_yours"]


def test_what_says_nothing_for_this_change(history):
    history.rerun(history.pull(1, TIMEOUT))  # its own
    history.rerun(history.pull(2, TIMEOUT, is_fork=True))  # a stranger's
    history.pull(3, TIMEOUT)  # mended by a later push
    history.pull(3)
    job = history.pull(1, TIMEOUT)
    come_and_go(history)  # later
    assert leaning(history, job, FAR).lean == "unclear"


def test_a_test_that_is_failing_on_the_base_is_no_probable_flake(history):
    history.main(KEY_ERROR)
    job = history.pull(1, TIMEOUT)
    assert leans(history, job)[2:] == ["unclear"] * 3
    assert leaning(history, history.pull(2, KEY_ERROR), IN_TRACE).lean == "not_yours"  # broken on base


def test_never_excuse_an_incident_and_a_first_run_outweigh_the_history(history):
    come_and_go(history)
    assert "not_yours" not in leans(history, history.pull(1, replace(TIMEOUT, never_excuse=True)))
    assert leaning(history, history.pull(2, TIMEOUT, is_incident=True), FAR).lean == "unclear"
    fresh = HandMade()
    assert leaning(fresh, fresh.pull(1, TIMEOUT, has_history=False), "README.md").lean == "unclear"


def test_a_build_error_is_the_changes_even_if_it_was_seen_before(history):
    broken_build = replace(KEY_ERROR, cause=Cause.BUILD)
    come_and_go(history, broken_build)
    assert leaning(history, history.pull(1, broken_build), FAR).lean == "yours"


def test_a_flake_that_was_named_as_fixed_is_no_probable_flake(history):
    history.flake(failure=replace(TIMEOUT, fixed_at=history.now + 30 * 24 * 3600))
    history.now += 31 * 24 * 3600
    history.main()
    job = history.pull(1, TIMEOUT)
    assert history.judgement(job).matches_flake
    assert "not_yours" not in leans(history, job)


def test_a_neighbours_other_error_counts_only_for_what_is_no_wrong_value(history):
    others = in_other_test(history, error("OSError: the store is closed", "close"), suite=TEST.file)
    assert leaning(history, history.pull(1, TIMEOUT), FAR, others=others).lean == "not_yours"
    assert leaning(history, history.pull(2, KEY_ERROR), FAR, others=others).lean == "unclear"
