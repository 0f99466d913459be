import json

from hypothesis import given
from hypothesis import strategies as st

from analysis.grouping import SIMILAR_ENOUGH, compute_signature, group, similarity
from analysis.results import Cause, Failure, TestName


def signature(error, *functions, test="test_pay", file="test_pay.py", source="go()"):
    frames = [f"tests/{file}:1: in {test}\n    {source}\n"]
    frames += [f"shop/pay.py:1: in {function}\n    go()\n" for function in functions]
    return compute_signature(Failure(TestName(test, test), Cause.TEST, f"{''.join(frames)}E   {error}"))


def together(*signatures):
    assert len({each.fingerprint for each in signatures}) == len(signatures)
    return len({grouped.cluster for grouped in group(signatures)}) == 1


def test_one_shape_of_message_in_one_function_is_one_cluster():
    assert together(
        signature("KeyError: 'tea'", "price"), signature("KeyError: 'jam'", "price", test="test_b")
    )


def test_one_stack_with_two_messages_is_one_cluster():
    assert together(
        signature("OSError: too wide", "load", "fit"), signature("OSError: too deep", "load", "fit")
    )


def test_a_long_message_joins_two_functions_and_a_short_one_does_not():
    long = "OSError: the till did not answer in time"
    assert together(signature(long, "open"), signature(long, "close"))
    assert not together(signature("OSError: refused", "open"), signature("OSError: refused", "close"))


def test_one_assertion_joins_the_tests_of_one_file_only():
    def check(test, file):
        return signature("AssertionError: totals differ", test=test, file=file, source="same(got, wanted)")

    assert together(check("test_a", "test_pay.py"), check("test_b", "test_pay.py"))
    assert not together(check("test_a", "test_pay.py"), check("test_b", "test_tax.py"))


def test_two_errors_at_the_end_of_one_long_stack_are_similar():
    stack = ["main", "train", "unroll", "step", "stack", "flatten"]
    one, other = (
        signature("ValueError: shapes differ", *stack),
        signature("OSError: too short", *stack, "pack"),
    )
    unrelated = signature("ValueError: no price", "main", "price")

    grouped = group([one, other, unrelated])

    assert [each.similar for each in grouped] == [[grouped[1].cluster], [grouped[0].cluster], []]
    assert set(one.neighbour_keys) & set(other.neighbour_keys)
    assert similarity(json.loads(json.dumps(one.features)), other.features) >= SIMILAR_ENOUGH


SIGNATURES = st.builds(
    lambda error, functions: signature(error, *functions),
    st.sampled_from(["KeyError: 'tea'", "KeyError: 'jam'", "OSError: refused", "OSError: the till is stuck"]),
    st.lists(st.sampled_from(["open", "price", "total", "close"]), max_size=3),
)


@given(st.lists(SIGNATURES, max_size=12), st.randoms())
def test_the_order_of_arrival_changes_nothing(signatures, random):
    order = random.sample(range(len(signatures)), len(signatures))
    grouped = group(signatures)
    assert group([signatures[at] for at in order]) == [grouped[at] for at in order]


@given(SIGNATURES, SIGNATURES)
def test_similarity_is_a_symmetric_share(one, other):
    assert 0 <= similarity(one.features, other.features) == similarity(other.features, one.features) <= 1
