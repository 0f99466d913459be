"""What follows an error through merges, splits and their undoing."""

import importlib
import random

import pytest
from django.apps import apps
from django.db import connection

from analysis import grouping
from analysis.grouping import fingerprints
from history import triage
from history.models import Cluster, Failure, Fingerprint, Issue
from history.queries.clusters import resolve_cluster
from history.regrouping import regroup
from history.store.merging import merge_clusters
from tests.builders import KEY_ERROR, TIMEOUT, History, trace

BY = {"by": "admin"}
REFUSED, RESET, CLOSED = (
    trace(f"OSError: link {how}", "send", "link.send()") for how in ("refused", "reset", "closed")
)
DISK_FULL = trace("IOError: disk full", "save", "file.write(order)")


def fail(history, text):
    attempt = history.pull(1, {"test_pay": text})
    history.summarise()
    return Failure.objects.get(job__attempt=attempt)


def cluster_of(failure):
    return Cluster.objects.get(fingerprints__failures=failure)


def split_off(failure):
    return triage.split(cluster_of(failure), [failure.fingerprint_id], **BY)


def regroup_by_new_rules(history, monkeypatch):
    parts = fingerprints.trace_parts

    def without_source(trace, normalised):
        return [part for part in parts(trace, normalised) if part.label != "source"]

    monkeypatch.setattr(fingerprints, "trace_parts", without_source)
    monkeypatch.setattr(grouping, "VERSION", grouping.VERSION + 1)
    assert regroup(history.repository).moved
    history.summarise()


@pytest.mark.parametrize("ticked", [0, 1])
@pytest.mark.parametrize("kept", [0, 1])
def test_a_split_gives_a_merged_cluster_back_whichever_half_is_ticked(history, kept, ticked):
    failures = [fail(history, TIMEOUT), fail(history, REFUSED)]
    clusters = [cluster_of(failure) for failure in failures]
    for number, cluster in enumerate(clusters):
        triage.set_note(cluster, f"Note {number}", **BY)
    triage.rename(clusters[1], "The link", **BY)
    triage.link_issue(clusters[1], "https://example.com/7", **BY)

    triage.merge(clusters[kept], clusters[1 - kept], **BY)
    split_off(failures[ticked])
    assert list(Cluster.objects.order_by("pk").values_list("pk", "name", "title", "note", "issue_url")) == [
        (clusters[0].pk, "", "TimeoutError: no reply", "Note 0", ""),
        (clusters[1].pk, "The link", "OSError: link refused", "Note 1", "https://example.com/7"),
    ]
    assert [cluster_of(failure) for failure in failures] == clusters
    assert cluster_of(fail(history, RESET)) == clusters[1]


def test_the_error_in_the_title_keeps_the_address_when_it_is_the_one_split_off(history):
    refused, reset = fail(history, REFUSED), fail(history, RESET)
    cluster = cluster_of(refused)
    split_off(refused)
    assert (cluster_of(refused), cluster_of(refused).label) == (cluster, "OSError: link refused")
    assert cluster_of(fail(history, CLOSED)) == cluster_of(reset) != cluster


def test_a_split_takes_nothing_that_both_had_and_nothing_written_since(history):
    timeout, refused = fail(history, TIMEOUT), fail(history, REFUSED)
    for failure in (timeout, refused):
        triage.set_note(cluster_of(failure), "The gateway", **BY)
        triage.link_issue(cluster_of(failure), "https://example.com/7", **BY)
    triage.merge(cluster_of(timeout), cluster_of(refused), **BY)
    triage.set_note(cluster_of(timeout), "The gateway\n\nAsked its owners", **BY)
    split_off(refused)
    assert list(Cluster.objects.order_by("pk").values_list("note", "issue_url")) == [
        ("The gateway\n\nAsked its owners", "https://example.com/7"),
        ("The gateway", "https://example.com/7"),
    ]


@pytest.mark.parametrize("how", ["split", "undo"])
def test_an_issue_opened_for_a_merged_cluster_goes_with_its_flake(history, how):
    timeout, refused = fail(history, TIMEOUT), fail(history, REFUSED)
    merge = triage.merge(cluster_of(timeout), cluster_of(refused), **BY)
    url = "https://github.com/acme/shop/issues/1"
    history.repository.issues.create(cluster=cluster_of(refused), key=refused.fingerprint.key, url=url)
    Cluster.objects.filter(merged_into=None).update(issue_url=url)
    if how == "split":
        split_off(refused)
    else:
        triage.undo(merge, **BY)
    assert Issue.objects.get().cluster == cluster_of(refused)
    assert (cluster_of(timeout).issue_url, cluster_of(refused).issue_url) == ("", url)


class TwoFlakes:
    """One flake has a named fix, and the other lives on. A pull request with the fix fails in both ways."""

    def __init__(self, history):
        self.history = history
        for name, text in (("test_pay", TIMEOUT), ("test_cart", KEY_ERROR)):
            history.flake(name, text, times=1, clean=1)
        history.summarise()
        self.fixed, self.live = Cluster.objects.order_by("pk")
        self.fix = history.main().run.sha
        triage.name_fix(self.fixed, self.fix, **BY)
        self.attempts = [history.pull(1, {"test_pay": TIMEOUT}), history.pull(2, {"test_cart": KEY_ERROR})]

    def verdicts(self):
        self.history.repository.pending_updates.create(is_everything=True)
        return [self.history.verdicts(attempt)[0] for attempt in self.attempts]


@pytest.mark.parametrize("how", ["into the fixed", "into the live", "automatically"])
def test_a_fix_holds_only_for_the_error_that_it_was_named_for(history, how):
    flakes = TwoFlakes(history)
    if how == "into the fixed":
        triage.merge(flakes.fixed, flakes.live, **BY)
    elif how == "into the live":
        triage.merge(flakes.live, flakes.fixed, **BY)
    else:
        merge_clusters(*Cluster.objects.order_by("pk"))
    assert flakes.verdicts() == ["new", "known_flake"]

    split_off(Failure.objects.latest("pk"))
    assert list(Cluster.objects.order_by("pk").values_list("fix_sha", flat=True)) == [flakes.fix, ""]
    assert flakes.verdicts() == ["new", "known_flake"]


def test_a_merged_clusters_fix_can_be_withdrawn_or_named_for_all_of_it(history):
    flakes = TwoFlakes(history)
    triage.merge(flakes.live, flakes.fixed, **BY)
    for commit, verdict in (("", "known_flake"), (flakes.fix, "new")):
        action = triage.name_fix(flakes.live, commit, **BY)
        assert flakes.verdicts() == [verdict, verdict]
        triage.undo(action, **BY)
        assert flakes.verdicts() == ["new", "known_flake"]


def test_addresses_and_fixes_follow_their_errors_through_a_regrouping(history, monkeypatch):
    flakes = TwoFlakes(history)
    triage.merge(flakes.live, flakes.fixed, **BY)
    regroup_by_new_rules(history, monkeypatch)
    assert flakes.verdicts() == ["new", "known_flake"]

    split_off(Failure.objects.earliest("pk"))
    fixed = resolve_cluster(history.repository, flakes.fixed.pk)
    assert (fixed, fixed.label, fixed.fix_sha) == (flakes.fixed, "TimeoutError: no reply", flakes.fix)


def test_an_upgrade_leads_an_address_back_to_its_error(history):
    timeout, refused = fail(history, TIMEOUT), fail(history, REFUSED)
    merged = cluster_of(refused)
    triage.merge(cluster_of(timeout), merged, **BY)
    # What a split left behind in release 0.1.0.
    Cluster.objects.update(named_after=None, own_triage={})
    split = history.repository.clusters.create()
    Fingerprint.objects.filter(pk=refused.fingerprint_id).update(cluster=split)

    migration = importlib.import_module("history.migrations.0030_merged_addresses")
    migration.name_merged_clusters(apps, connection.schema_editor())
    assert resolve_cluster(history.repository, merged.pk) == split
    assert cluster_of(timeout).named_after == timeout


def stored_state():
    """All that an undo must put back."""
    clusters = Cluster.objects.filter(merged_into=None).order_by("pk", "keys__key")
    return (
        list(clusters.values_list("pk", "name", "title", "note", "issue_url", "fix_sha", "keys__key")),
        list(Fingerprint.objects.order_by("pk").values_list("cluster", "is_pinned", "fix_sha")),
    )


def random_merge_or_split(chance):
    clusters = list(Cluster.objects.filter(merged_into=None).order_by("pk"))
    divisible = [cluster for cluster in clusters if cluster.fingerprints.count() > 1]
    if len(clusters) > 1 and (not divisible or chance.random() < 0.55):
        return triage.merge(*chance.sample(clusters, 2), **BY)
    cluster = chance.choice(divisible)
    ids = list(cluster.fingerprints.order_by("pk").values_list("pk", flat=True))
    return triage.split(cluster, chance.sample(ids, chance.randrange(1, len(ids))), **BY)


@pytest.mark.parametrize("seed", range(4))
def test_any_merges_splits_and_undos_leave_each_error_with_what_is_its_own(db, seed):
    chance = random.Random(seed)
    history = History(tests=())
    texts = chance.sample([TIMEOUT, KEY_ERROR, DISK_FULL, REFUSED, RESET, CLOSED], 6)
    history.main({f"test_{number}": text for number, text in enumerate(texts)})
    history.summarise()
    notes = {}  # by the title of the error
    for cluster in Cluster.objects.order_by("pk"):
        notes[cluster.title] = f"About {cluster.title}"
        triage.set_note(cluster, notes[cluster.title], **BY)
        if chance.random() < 0.5:
            triage.name_fix(cluster, history.commit(), **BY)
    fixes = {fingerprint.pk: fingerprint.named_fix for fingerprint in Fingerprint.objects.all()}
    published = dict(Cluster.objects.values_list("pk", "title"))

    done = []
    for _ in range(14):
        if done and chance.random() < 0.3:
            action, state_before = done.pop()
            triage.undo(action, **BY)
            assert stored_state() == state_before
        else:
            state_before = stored_state()
            done.append((random_merge_or_split(chance), state_before))

        for cluster in Cluster.objects.filter(merged_into=None):
            assert cluster.label == published.setdefault(cluster.pk, cluster.label)
            titles = cluster.fingerprints.values_list("title", flat=True)
            expected_notes = [notes[title] for title in titles if title in notes]
            assert sorted(filter(None, cluster.note.split("\n\n"))) == sorted(expected_notes)
        for cluster_id, title in published.items():
            assert resolve_cluster(history.repository, cluster_id).fingerprints.filter(title=title).exists()
        for fingerprint in Fingerprint.objects.select_related("cluster"):
            assert fingerprint.named_fix == fixes[fingerprint.pk]
