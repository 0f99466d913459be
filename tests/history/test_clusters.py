"""Stored clusters are the groups of fingerprints that share keys, however the failures arrive."""

import itertools
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.grouping import Signature, group
from history import store
from history.models import Fingerprint
from history.store.clusters import fingerprint_ids

pytestmark = pytest.mark.django_db
_numbers = itertools.count()


def signature(fingerprint, keys):
    features = {"exception": "", "words": [], "frames": []}
    return Signature(fingerprint, False, "", "", fingerprint, (), tuple(sorted(keys)), (), features)


def partition(fingerprints_with_clusters):
    members = defaultdict(set)
    for fingerprint, cluster in fingerprints_with_clusters:
        members[cluster].add(fingerprint)
    return sorted(map(sorted, members.values()))


signatures = st.builds(
    signature, st.sampled_from("ABCDEFGH"), st.sets(st.sampled_from("klmnopqrstuv"), min_size=1, max_size=2)
)


@given(st.lists(st.lists(signatures, max_size=5), max_size=4))
def test_storing_in_batches_agrees_with_grouping_in_memory(batches):
    repository = store.add_repository(f"acme/shop-{next(_numbers)}")
    for batch in batches:
        ids = fingerprint_ids(repository.pk, batch)
        assert [Fingerprint.objects.get(pk=pk).key for pk in ids] == [item.fingerprint for item in batch]

    everything = list(itertools.chain(*batches))
    expected = zip(everything, group(everything), strict=True)
    assert partition(repository.fingerprints.values_list("key", "cluster")) == partition(
        (item.fingerprint, grouped.cluster) for item, grouped in expected
    )
    assert not repository.fingerprints.exclude(cluster__merged_into=None).exists()


def test_a_pinned_fingerprint_neither_moves_nor_links_clusters():
    repository = store.add_repository("acme/shop")
    fingerprint_ids(repository.pk, [signature("A", "k"), signature("B", "m")])
    repository.fingerprints.filter(key="A").update(is_pinned=True)
    fingerprint_ids(repository.pk, [signature("A", "km"), signature("C", "m")])
    assert partition(repository.fingerprints.values_list("key", "cluster")) == [["A"], ["B", "C"]]
