"""The client's tables. They keep the app label under which they were released."""

from django.db import models
from django.utils import timezone


class Credential(models.Model):
    """The token or the App that an admin gave us. There is at most one of each."""

    class Kind(models.TextChoices):
        TOKEN = "token"
        APP = "app"

    kind = models.CharField(max_length=10, choices=Kind, unique=True)
    github_id = models.BigIntegerField()  # of the token's user, or of the App
    name = models.TextField()  # the user's login, or the App's slug
    html_url = models.TextField(default="")  # the App's page on GitHub; empty if we have yet to ask
    sealed_secret = models.TextField()  # the token, or the App's private key; see `github_api.vault`
    sealed_webhook_secret = models.TextField(default="")

    class Meta:
        app_label = "ingest"


class InstallationToken(models.Model):
    """An installation's current token. Workers share it, since an ETag holds only for one token."""

    installation_id = models.BigIntegerField(unique=True)
    sealed_token = models.TextField()
    expires_at = models.DateTimeField()

    class Meta:
        app_label = "ingest"


class Quota(models.Model):
    """What GitHub last said of one credential's rate limit."""

    key = models.CharField(max_length=60, unique=True)
    limit = models.IntegerField(null=True)  # None where GitHub sets no limit
    remaining = models.IntegerField(null=True)
    resets_at = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)
    strikes = models.SmallIntegerField(default=0)  # pauses in a row
    next_write_at = models.DateTimeField(null=True)

    class Meta:
        app_label = "ingest"


class Connection(models.Model):
    """A repository that we read from GitHub."""

    repository = models.OneToOneField("history.Repository", models.CASCADE, related_name="connection")
    installation_id = models.BigIntegerField(null=True)  # None: it is read with the token
    since = models.DateTimeField()  # how far back we read
    backfill_started_at = models.DateTimeField(default=timezone.now)
    backfill_runs = models.IntegerField(default=0)  # how many runs the latest backfill has queued
    synced_at = models.DateTimeField(null=True)  # when we last listed its runs
    webhook_at = models.DateTimeField(null=True)  # when its last webhook came
    next_poll_at = models.DateTimeField(default=timezone.now)
    next_sweep_at = models.DateTimeField(default=timezone.now)  # the next scan for re-runs
    runs_etag = models.TextField(default="")
    runs_changed_at = models.DateTimeField(null=True)  # the newest `updated_at` of any polled run
    older_runs_from = models.DateTimeField(null=True)  # where the first page of runs ends, if more follow
    # The later pages as last scanned, by number: {"2": {"etag": "…", "continues_from": "2026-01-31T…"}}
    scanned_pages = models.JSONField(default=dict)
    refreshed_at = models.DateTimeField(null=True)  # when we last asked for its name and CODEOWNERS
    pulls_etag = models.TextField(default="")
    pulls_listed_to = models.DateTimeField(null=True)  # the newest `updated_at` of a finished listing
    missing_permissions = models.JSONField(default=list)
    problem = models.TextField(default="")  # why nothing can be read, and how to fix it

    class Meta:
        app_label = "ingest"
