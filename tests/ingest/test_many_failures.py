"""A report with very many failures is stored in many transactions, and appears whole or not at all."""

import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.grouping import compute_signature
from history import store
from history.models import Cluster, ClusterKey, Failure, Fingerprint, Job, NeighbourKey, Report, Test
from history.store import clusters, files
from ingest.files import read_files, submit
from ingest.upload_metadata import UploadMetadata
from tests.builders import junit, trace

pytestmark = pytest.mark.django_db(transaction=True)
BATCH = 10
FAILURES = 35


@pytest.fixture
def repository(monkeypatch):
    monkeypatch.setattr(files, "SIGNATURES_AT_ONCE", BATCH)
    monkeypatch.setattr(clusters, "SIGNATURES_AT_ONCE", BATCH)
    return store.add_repository("acme/shop")


def upload(repository, run, numbers, job="tests"):
    """Return an inbox item with a report in which each of these tests fails in its own way."""
    results = {}
    for number in numbers:
        word = "part_" + str(number).translate(str.maketrans("0123456789", "ghijklmnop"))
        results[f"test_{number}"] = trace(f"KeyError: {word}", f"load_{word}", f"rows[{word}]")
    return submit(repository, UploadMetadata(run=run, job=job), [("junit.xml", io.BytesIO(junit(results)))])


def read_with_own_connection(item):
    try:
        read_files(item)
    finally:
        connection.close()


def interrupt_third_batch(monkeypatch, interruption):
    calls = itertools.count()

    def compute_with_interruption(failure):
        if next(calls) == 2 * BATCH:
            interruption()
        return compute_signature(failure)

    monkeypatch.setattr(files, "compute_signature", compute_with_interruption)


def row_counts():
    models = (Test, Fingerprint, Cluster, ClusterKey, NeighbourKey, Job, Report, Failure)
    return {model.__name__: model.objects.count() for model in models}


def test_another_upload_is_stored_while_a_large_report_is_half_done(repository, monkeypatch):
    large = upload(repository, "large", range(FAILURES))
    small = upload(repository, "small", [FAILURES - 1])
    seen = {}

    def store_the_small_one():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(read_with_own_connection, small).result()
        seen["runs"] = list(repository.runs.values_list("key", flat=True))
        seen["fingerprints"] = Fingerprint.objects.count()

    interrupt_third_batch(monkeypatch, store_the_small_one)
    read_files(large)

    assert seen == {"runs": ["small"], "fingerprints": 2 * BATCH + 1}
    assert Failure.objects.counted().filter(job__attempt__run__key="large").count() == FAILURES
    assert Fingerprint.objects.count() == Cluster.objects.count() == FAILURES


def test_a_crash_midway_shows_no_result_and_the_retry_doubles_nothing(repository, monkeypatch):
    def crash():
        raise RuntimeError("power cut")

    item = upload(repository, "large", range(FAILURES))
    interrupt_third_batch(monkeypatch, crash)
    with pytest.raises(RuntimeError, match="power cut"):
        read_files(item)
    assert Fingerprint.objects.count() == 2 * BATCH
    assert not repository.runs.exists()

    read_files(item)
    after_retry = row_counts()
    assert repository.runs.get().attempts.get().is_red
    assert Failure.objects.counted().count() == FAILURES

    read_files(upload(store.add_repository("acme/undisturbed"), "large", range(FAILURES)))
    assert row_counts() == {name: 2 * count for name, count in after_retry.items()}


def test_workers_that_store_the_same_new_failures_at_once_share_their_rows(repository, monkeypatch):
    first = upload(repository, "7", range(FAILURES), job="linux")
    backwards = upload(repository, "7", reversed(range(FAILURES)), job="windows")
    items = [first, first, backwards]  # one item is held twice if its worker stalls past the lease
    in_step = threading.Barrier(len(items), timeout=120)

    def compute_in_step(failure):
        in_step.wait()
        return compute_signature(failure)

    monkeypatch.setattr(files, "compute_signature", compute_in_step)
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(read_with_own_connection, items))

    assert Test.objects.count() == Fingerprint.objects.count() == Cluster.objects.count() == FAILURES
    assert Report.objects.count() == 2
    assert Failure.objects.counted().count() == 2 * FAILURES


def test_new_failures_take_no_query_each():
    def count_queries(name, failures):
        item = upload(store.add_repository(name), "7", range(failures))
        with CaptureQueriesContext(connection) as queries:
            read_files(item)
        return len(queries)

    assert count_queries("acme/many", 60) == count_queries("acme/few", 3)
