from analysis.grouping import compute_signature
from analysis.results import Cause, Failure
from history.models import Cluster, Fingerprint
from history.queries import similar
from tests.builders import KEY_ERROR, History


def deep(error):
    names = ("train", "unroll", "step", "sample")
    frames = "".join(f'  File "shop/model.py", line 9, in {name}\n    {name}_next()\n' for name in names)
    return f"Traceback (most recent call last):\n{frames}{error}"


ONE, OTHER = deep("ValueError: bad scale"), deep("RuntimeError: invalid tensor")


def store(history, *texts):
    for text in texts:
        history.pull(1, {"test_pay": text})
    history.summarise()
    return list(history.repository.clusters.order_by("pk"))


def look_up(history, text):
    return similar.to_signature(history.repository, compute_signature(Failure(None, Cause.TEST, text)))


def test_two_errors_from_one_stack_are_offered_to_each_other_within_a_repository(history):
    one, other, unrelated = store(history, ONE, OTHER, KEY_ERROR)
    store(History("acme/other"), OTHER)
    assert [each.cluster for each in similar.to_cluster(one)] == [other]
    assert [each.cluster for each in similar.to_cluster(other)] == [one]
    assert similar.to_cluster(unrelated) == []


def test_a_pasted_trace_is_placed_without_being_stored(history):
    [one] = store(history, ONE)
    assert look_up(history, ONE) == similar.SignatureMatch(Fingerprint.objects.get(), one, [])
    assert look_up(history, deep("ValueError: other words")) == similar.SignatureMatch(None, one, [])
    unseen = look_up(history, OTHER)
    assert (unseen.cluster, [each.cluster for each in unseen.similar]) == (None, [one])
    assert Cluster.objects.count() == Fingerprint.objects.count() == 1
