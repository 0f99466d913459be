"""Makes a small database full of made-up secrets that release 0.1.0 didn't redact. In a checkout of it:

FLAKEBOARD_HOME=$(mktemp -d) flakeboard shell -c "from tests.flakeboard.released_secrets import make; make()"
"""

import gzip
import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.utils import timezone

from bot.models import Publication
from history import packing, triage
from history.backup import back_up
from history.commands import migrate
from history.models import (
    Failure,
    Fingerprint,
    Intervention,
    OutboxItem,
    PullRequest,
    Quarantine,
    Repository,
    Variant,
)
from ingest.inbox import inbox
from ingest.models import RefusedFile
from ingest.summaries import summarise_now
from tests.builders import KEY_ERROR, History, job_log, quiet_pytest_log, trace

DATABASE = Path(__file__).parent.parent / "fixtures/released/0.1.0-secrets.sqlite3.gz"
MARK = "qzkw"  # in every secret. It has no digit, so a fingerprint's masks leave it alone
JOB = f"test (DB_PASS={MARK})"


def secret(letter):
    return f"{MARK.title()}{letter}XrT" * 4


def auth_test(letter, length=1):
    return f"test_auth[admin-eyJ{secret(letter)}.eyJ{secret(letter) * length}.{secret(letter)}]"


def refusal(letter):
    return trace(f"OSError: login refused for DB_PASS={secret(letter)}", "log_in", "connect(settings)")


def make():
    migrate()
    history = History(tests=["test_cart"])
    history.now = datetime(2026, 12, 1, tzinfo=UTC)
    # The token in the name is new each time, so these were three tests. The first was too long to keep whole.
    for test, letter in [(auth_test("A", 20), "A"), (auth_test("B"), "B"), (auth_test("B"), "C")]:
        history.main(jobs={JOB: {test: None}}, times=4)
        history.rerun(history.main(jobs={JOB: {test: refusal(letter)}}), jobs={JOB: {test: None}})
    flaky = history.test(auth_test("B"))
    expiry = timezone.now() + timedelta(days=7)
    triage.quarantine(flaky, owner="@acme/auth", reason="Slow.", expires_at=expiry, by="admin")
    Quarantine.objects.update(expires_at=datetime(2126, 1, 1, tzinfo=UTC))

    history.pull(1, jobs={JOB: quiet_pytest_log({auth_test("C"): refusal("D")})})
    step = f"deploy --password {secret('E')}"
    attempt = history.pull(2, jobs={"deploy": job_log(step, f"Error: {step} failed")}, failed_step=step)
    history.pull(3, jobs={"deploy": None}, failed_step=step)
    history.summarise()

    pull, repository = attempt.run.pull, history.repository
    Repository.objects.update(comment_since=history.now)
    Publication.objects.create(pull=pull, kind="comment", github_id=7, sha=pull.head_sha, text=f"`{step}`")
    Intervention.objects.create(
        repository=repository, attempt_number=1, kind="gate", passed=False, reason=step
    )
    RefusedFile.objects.create(repository=repository, kind="files", key="1", name=step, reason=step)
    inbox.items.create(kind="files", key="1", repository=repository, error=step, parked_at=history.now)
    back_up(settings.HOME / "released")
    DATABASE.write_bytes(gzip.compress((settings.HOME / "released").read_bytes(), mtime=0))


def columns_with_secrets():
    """Looks through every column of every table, so that it also notices one that is added later."""
    columns = set()
    for model in apps.get_models():
        for row in model._base_manager.values():
            for column, value in row.items():
                if column.startswith("packed_") and value:
                    value = packing.unpack_json(value)
                if MARK in str(value).lower():
                    columns.add(f"{model.__name__}.{column}")
    return sorted(columns)


def is_regrouped():
    return not Fingerprint.objects.filter(has_changed_text=True).exists()


def after_another_report():
    history = History(tests=["test_cart"])
    history.now = datetime(2026, 12, 2, tzinfo=UTC)
    history._numbers = itertools.count(1000)
    history.tip = history.repository.commits.latest("landed_at").sha
    flake = history.pull(4, jobs={JOB: {auth_test("F"): refusal("F")}})
    bug = history.pull(5, jobs={JOB: {auth_test("G"): KEY_ERROR}})
    summarise_now(history.repository)  # as `import` does
    failure = Failure.objects.get(job__attempt=flake)
    return {
        "verdicts": history.verdicts(flake) + history.verdicts(bug),
        "test": [failure.test_id, failure.test.title, failure.test.aliases.count()],
        "is quarantined": failure.fingerprint.quarantines.in_force().filter(test=failure.test).exists(),
        "variants": Variant.objects.count(),
        "cluster": failure.fingerprint.cluster_id,
        "comments to edit": sorted(
            PullRequest.objects.get(pk=item.key).number for item in OutboxItem.objects.filter(kind="pull")
        ),
    }
