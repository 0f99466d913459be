from django.db import models

from history.models.repositories import Repository


class StoredBacktest(models.Model):
    """The result of the last backtest that was run from a repository's Status page."""

    repository = models.OneToOneField(Repository, models.CASCADE, related_name="+")
    made_at = models.DateTimeField()
    content = models.JSONField()  # see `history.backtest.Backtest.as_json`
