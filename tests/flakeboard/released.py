"""Makes the small database that later versions must open. For a release that changes what is stored:

FLAKEBOARD_HOME=$(mktemp -d) flakeboard shell -c "from tests.flakeboard.released import make; make()"
"""

import gzip
import hashlib
import io
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from django.conf import settings
from django.db.models import Q

from bot.models import Comment, Publication
from dashboard.models import User
from github_api import vault
from history import triage
from history.backup import back_up
from history.commands import migrate
from history.models import Cluster, Failure, PendingUpdate, Quarantine, Report, Repository, Test
from history.packing import Tries
from ingest import tokens
from ingest.files import Origin, submit
from ingest.inbox import inbox
from ingest.models import Credential, Token
from tests.builders import KEY_ERROR, SKIP, TIMEOUT, History, junit, quiet_pytest_log, snapshot
from tests.flakeboard.released_0_2 import add_what_0_2_stores
from verdicts.failures import verdicts_of
from verdicts.gate import quarantines_of
from verdicts.summarising import summarise

FOLDER = Path(__file__).parent.parent / "fixtures/released"
SECRET_KEY = "the secret key of the released databases, and of nothing else"
TOKEN = "a token of the released databases"


def make():
    settings.SECRET_KEY = SECRET_KEY
    migrate()
    history = History()
    history.now = datetime(2026, 12, 1, tzinfo=UTC)
    history.main({"test_old": SKIP})
    history.flake(times=2, clean=4)
    attempt = history.pull(1, jobs={"test": quiet_pytest_log({"test_pay": TIMEOUT, "test_cart": KEY_ERROR})})
    test = history.test()

    triage.set_note(test, "The gateway is slow.", by="admin")
    triage.rename(test.failure_modes.get().fingerprint.cluster, "Slow gateway", by="admin")
    triage.quarantine(
        test,
        owner="@acme/payments",
        reason="Slow.",
        expires_at=datetime.now(UTC) + timedelta(days=30),
        by="admin",
    )
    history.summarise()
    admin = User(username="admin", is_admin=True)
    admin.set_password("released password")
    admin.save()
    Credential.objects.create(kind="token", github_id=1, name="bot", sealed_secret=vault.seal("stored-token"))
    Comment.objects.create(pull=attempt.run.pull, github_id=77)
    Publication.objects.create(
        pull=attempt.run.pull, kind="comment", github_id=77, sha="b" * 40, text="Said."
    )
    waiting = io.BytesIO(junit({"test_pay": None}, history.now))
    submit(history.repository, Origin(run="waiting"), [("junit.xml", waiting)])
    tokens.create(history.repository)
    Token.objects.update(digest=hashlib.sha256(TOKEN.encode()).hexdigest())

    add_what_0_2_stores(history, attempt, admin)

    back_up(settings.HOME / "released")
    packed = gzip.compress((settings.HOME / "released").read_bytes(), mtime=0)
    (FOLDER / f"{version('flakeboard')}.sqlite3.gz").write_bytes(packed)


def contents():
    repository = Repository.objects.get()
    stored = snapshot(repository)
    PendingUpdate.objects.create(repository=repository, is_everything=True)
    summarise(repository)
    bug = Failure.objects.get(test__title="test_cart").as_read
    tries = Tries.unpack(Report.objects.earliest("pk").tries)
    return {
        "verdicts": [verdict for verdict, _, _ in stored["verdicts"].values()],
        "tests": {
            name.split(".")[-1].split(":")[-1]: [it[0], *it[1]] for name, it in stored["tests"].items()
        },
        "is the same when derived again": snapshot(repository)["tests"] == stored["tests"],
        "failure": [bug.text, "KeyError" in bug.excerpt.text],
        "tries": [tries.outcomes.tolist(), tries.seconds.tolist()],
        "triage": [Test.objects.exclude(note="").get().note, Cluster.objects.exclude(name="").get().name],
        "quarantine": [Quarantine.objects.get().owner, Quarantine.objects.get().fingerprints.count()],
        "password opens": User.objects.get().check_password("released password"),
        "token opens": tokens.repository_for(TOKEN) == repository,
        "credential": vault.unseal(Credential.objects.get().sealed_secret),
        "published": [Comment.objects.get().github_id, Publication.objects.get().text],
        "waiting upload goes in": inbox.work_one() and repository.runs.filter(key="waiting").exists(),
    }


def strike_again():
    """Makes the flake strike again, before any worker has regrouped the database."""
    repository = Repository.objects.get()
    cluster_id = Failure.objects.filter(test__title="test_pay").earliest("pk").fingerprint.cluster_id
    report = io.BytesIO(junit({"test_pay": TIMEOUT}, datetime.now(UTC)))
    item = submit(repository, Origin(run="again", job="test", pr=2), [("junit.xml", report)])
    inbox.work_one(Q(pk=item.pk))

    [judged] = verdicts_of(repository, repository.runs.get(key="again").attempts.all())
    return {
        "verdict": judged.verdict.value,
        "is quarantined": bool(quarantines_of(repository, [judged])),
        "cluster": [judged.fingerprint.cluster_id == cluster_id, judged.fingerprint.cluster.name],
        "note": judged.test.note,
    }
