from django.db import models


class Triaged(models.Model):
    """What people say about a test or a cluster. Changed only through `history.triage`."""

    note = models.TextField(default="")
    issue_url = models.TextField(default="")
    fix_sha = models.CharField(max_length=64, default="")
    never_excuse = models.BooleanField(default=False)

    class Meta:
        abstract = True
