"""Points Flakeboard at a fake GitHub, and drives it in the test's own process."""

import io
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import RequestFactory
from django.utils import timezone

from github_api import budget, credentials, transport
from github_api import client as api
from history.models import Repository
from ingest.github import schedule, webhook
from ingest.inbox import inbox
from ingest.models import Connection
from ingest.summaries import summarise_now
from tests.fake_github.server import FakeGitHub


@pytest.fixture
def github(settings, monkeypatch):
    """The test fails if GitHub would have taken offence."""
    monkeypatch.setattr(api, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(budget, "WRITE_GAP", timedelta(0))
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", (10, 3))
    with closing(FakeGitHub()) as fake:
        settings.GITHUB_API_URL, settings.GITHUB_TOKEN = fake.url, fake.token
        settings.GITHUB_WEBHOOK_SECRET = fake.webhook_secret
        yield fake
    assert fake.offences == [], fake.offences


def sync(repo, *flags):
    """Run the `sync` command. Returns our `Repository`."""
    call_command("sync", repo.full_name, *flags, stdout=io.StringIO(), stderr=io.StringIO())
    return Repository.objects.get(github_id=repo.id)


def work():
    """Do all that is due in the inbox, and summarise. No item may fail."""
    while inbox.work_one():
        pass
    assert not list(inbox.items.filter(attempts__gt=0).values_list("kind", "error"))
    for repository in Repository.objects.filter(pending_updates__isnull=False).distinct():
        summarise_now(repository)


def post(body, headers):
    """Hand a delivery to the webhook, and no more."""
    return webhook.receive(RequestFactory().post("/", body, headers["Content-Type"], headers=headers))


def deliver(github, subject, event="workflow_run", action="completed", reason=None):
    assert post(*github.webhook(event, subject, action, reason=reason)).status_code == 202
    work()


def poll(scan=False):
    """Let the time pass until the next poll, and with `scan` until the next scan for re-runs."""
    now = timezone.now()
    Connection.objects.update(next_poll_at=now, **({"next_sweep_at": now} if scan else {}))
    inbox.items.filter(error="").update(due_at=now)
    schedule.schedule_polls()
    work()


def install_app(github, *repos):
    """Make the App from our manifest, and install it. Repositories connected after this use it."""
    form = credentials.app_form(
        state="s", redirect_url="https://example.com/a", setup_url="https://example.com/b"
    )
    credentials.save_app(github.create_app(form.manifest))
    github.app.repositories += repos
    return github.app
