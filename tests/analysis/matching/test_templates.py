import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.matching.templates import learn_template

LOST_LOCK = ["worker 'ann' lost the lock on orders", "worker 'bob' lost the lock on orders"]
SET_ORDER = ["assert ['tea', 'jam', 'ham'] == ['ham']", "assert ['jam', 'tea', 'ham'] == ['ham']"]
EVICTED = [
    "assert 'session' not in ['basket', 'session', 'coupon']",
    "assert 'session' not in ['coupon', 'session', 'email']",
]
JOB = ["got {'state': 'queued', 'by': 'ann'}", "got {'state': 'queued', 'by': 'bob'}"]
CALLS = ["Calls: [call(<n>), call(<n>)].", "Calls: [call(<n>), call(<n>), call(<n>)]."]
CUT = ["assert ['alpha', 'co...ion'] == ['alpha']", "assert ['draft',...'email', 'x'] == ['alpha']"]
WAS = ["expected:<ready> but was:<starting>", "expected:<ready> but was:<waiting>"]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (LOST_LOCK, "worker 'cy<n>' lost the lock on orders"),
        (SET_ORDER, "assert ['ham', 'jam', 'tea'] == ['ham']"),
        (EVICTED, "assert 'session' not in ['email', 'session', 'draft']"),
        (JOB, "got {'state': 'queued', 'by': 'cy'}"),
        (CALLS, "Calls: [call(<n>), call(<n>), call(<n>), call(<n>)]."),
        (CALLS, "Calls: [call(<n>),"),
        ([*CALLS, "Calls: [call(<n>),"], "Calls: [call(<n>), call(<n>), call(<n>), call(<n>)]."),
        (CUT, "assert ['email', 'b...lpha'] == ['alpha']"),
        (WAS, "expected:<ready> but was:<loading>"),
        (["got [b a c], want [a b c]", "got [a c b], want [a b c]"], "got [c b a], want [a b c]"),
        (["no user 'Ann Lee'", "no user 'Bob Ray'"], "no user 'Cy Fox'"),
        (["table orders_kqzt exists", "table orders_wbxm exists"], "table orders_<n> exists"),
        (["order: b, a, c", "order: c, b, a"], "order: a, c, b"),
    ],
)
def test_what_varied_may_vary_again(examples, message):
    assert learn_template(examples).fits(message)


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (LOST_LOCK, "worker 'ann' lost the lock on payments"),
        (LOST_LOCK, "worker 'ann' lost the lock on orders and crashed"),
        (LOST_LOCK, "worker 'is not defined' lost the lock on orders"),
        (LOST_LOCK, "worker '' lost the lock on orders"),
        (LOST_LOCK, "worker None lost the lock on orders"),
        (SET_ORDER, "assert ['tea', 'jam'] == ['ham']"),
        (SET_ORDER, "assert ['tea', 'egg', 'ham'] == ['ham']"),
        (SET_ORDER, "assert ['tea', 'jam', 'ham', 'ham'] == ['ham']"),
        (SET_ORDER, "assert ['jam', 'tea', 'ham'] == ['egg']"),
        (EVICTED, "assert 'session' not in ['session']"),
        (JOB, "got {'state': 'failed', 'by': 'ann'}"),
        (CALLS, "Calls: []."),
        (CALLS, "Calls: [call(None),"),
        (CALLS, "Calls: [call(<n>), call(<n>), call(None)]."),
        (CUT, "assert [] == ['alpha']"),
        (WAS, "expected:<ready> but was:<null>"),
        (WAS, "expected:<closed> but was:<waiting>"),
        (["status was busy", "status was slow"], "status was 500"),
        (["stopped by ann", "stopped by bob"], "stopped by KeyError"),
    ],
)
def test_what_never_varied_must_still_match(examples, message):
    assert not learn_template(examples).fits(message)


@pytest.mark.parametrize(
    "examples",
    [
        ["busy", "locked"],
        ["the server is busy", "a deadlock was found"],
        ["Connection reset by peer", "Connection refused"],
        ["assert 'the server is busy' is None", "assert 'a deadlock was found' is None"],
        ["the gateway answered HTTP 502", "the gateway answered HTTP 503"],
        ["connect failed with ECONNRESET", "connect failed with ETIMEDOUT"],
        ["expected:<true> but was:<false>", "expected:<false> but was:<true>"],
        ["got [ann]", "got (ann)"],
    ],
)
def test_different_errors_have_no_template(examples):
    assert learn_template(examples) is None


def test_a_template_shows_what_varies():
    assert str(learn_template(LOST_LOCK)) == "worker '*' lost the lock on orders"
    assert str(learn_template(SET_ORDER)) == "assert ['tea', 'jam', 'ham' in any order] == ['ham']"
    assert str(learn_template(CUT)) == "assert [*] == ['alpha']"


PIECES = st.sampled_from(["ann", "bob", "<n>", "503", " ", ", ", "...", ":", *"'\"[](){}"])
MESSAGES = st.lists(PIECES, max_size=8).map("".join)


@given(MESSAGES, st.lists(MESSAGES, min_size=1, max_size=3), MESSAGES)
def test_a_template_fits_its_own_examples(start, middles, end):
    examples = [f"{start} [{middle}] {end}" for middle in middles]
    template = learn_template(examples)
    assert template is None or all(template.fits(example) for example in examples)
    assert (template is None) == (learn_template(examples[::-1]) is None)


def test_deep_brackets_are_read():
    assert learn_template(["[" * 300 + "a", "[" * 300 + "a"]).fits("[" * 300 + "a")
