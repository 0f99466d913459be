from django.db import models

from history.models import Repository, Run


class FetchedArtifact(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    github_id = models.BigIntegerField()
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+", db_index=False)
    family = models.CharField(max_length=200)  # its name, less numbers and hashes
    held_report = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint("run", "github_id", name="fetched_artifact")]
        indexes = [models.Index(fields=["repository", "family", "held_report"])]
