from django.db import models

from history.models import Repository, Run


class FetchedArtifact(models.Model):
    """An artifact that we needn't download again. These rows also show which names hold reports."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    github_id = models.BigIntegerField()
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+", db_index=False)
    family = models.CharField(max_length=200)  # its name with numbers and hashes masked; empty if refused
    held_report = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint("run", "github_id", name="fetched_artifact")]
        indexes = [models.Index(fields=["repository", "family", "held_report"])]
