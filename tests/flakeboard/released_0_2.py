"""The part of a released database that version 0.1.0 had no tables for. `released.make` adds it."""

import uuid
from datetime import timedelta

from analysis.repeats.luck import Place
from dashboard import personal_tokens
from dashboard.models import PersonalToken, Provider
from github_api import vault
from history import merge_queue, repeats
from history.diffs import diffs_of_runs
from history.models import Cluster, Issue, QueueEntry, RepeatReport, Repository
from ingest.tokens import digest
from notifications.channels import save_channel
from notifications.models import Channel
from tests.builders import diff
from verdicts.failures import verdicts_of

PERSONAL_TOKEN = "fbp_ a personal token of the released databases"


def add_what_0_2_stores(history, attempt, admin):
    repository = history.repository
    history.touched(attempt, diff("shop/gateway.py"))
    history.summarise()

    save_channel(
        repository,
        "https://hooks.example.com/ci",
        label="Payments",
        event_types=["test.flaky"],
        owners=["@acme/payments"],
    )
    personal_tokens.create(admin)
    PersonalToken.objects.update(digest=digest(PERSONAL_TOKEN))
    Provider.objects.create(
        kind="oidc",
        name="Example",
        issuer="https://id.example.com",
        client_id="client",
        sealed_client_secret=vault.seal("client-secret"),
        allowed=["example.com"],
    )
    cluster = Cluster.objects.get(name="Slow gateway")
    repository.issues.create(
        cluster=cluster, key=cluster.fingerprints.get().key, state="active", number=12, is_open=True
    )
    stay = merge_queue.Stay(added_at=history.now, removed_at=history.now + timedelta(minutes=10))
    merge_queue.record_stays(attempt.run.pull, [stay])
    counts = {"passed": 141, "failed": 0, "flakes": 0, "not_run": 0}
    report = RepeatReport(
        repository=repository, key=uuid.uuid4(), test=history.test(), sha="c" * 40, place=Place.CI, **counts
    )
    repeats.store_report(report)


def read_what_0_2_stored():
    repository = Repository.objects.get()
    run = repository.runs.get(pull__number=1)
    leans = {}
    for judged in verdicts_of(repository, run.attempts.all()):
        leans[judged.test.title] = judged.lean.value
    channel = Channel.objects.get()
    provider = Provider.objects.get()
    issue = Issue.objects.get()
    entry = QueueEntry.objects.get()
    report = RepeatReport.objects.get()
    return {
        "diff": [file.path for file in diffs_of_runs(repository, [run])[run.pk].files],
        "leans": leans,
        "channel": [
            channel.label,
            vault.unseal(channel.sealed_address),
            channel.event_types,
            channel.owners,
            vault.unseal(channel.sealed_secret).startswith("whsec_"),
        ],
        "personal token opens": personal_tokens.owner_of(PERSONAL_TOKEN).username,
        "provider": [provider.kind, vault.unseal(provider.sealed_client_secret), provider.allowed],
        "issue": [issue.number, issue.cluster.name],
        "queue entry": [entry.pull.number, entry.removed_at > entry.added_at],
        "repeats": [report.test.title, report.passed],
    }
