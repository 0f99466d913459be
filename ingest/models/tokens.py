from django.db import models
from django.utils import timezone

from history.models import Repository


class Token(models.Model):
    """Lets CI upload to one repository and read its API. Only its hash is kept."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # so that people can tell which one they hold
    label = models.CharField(max_length=100, default="")
    created_at = models.DateTimeField(default=timezone.now)
    last_used_on = models.DateField(null=True)
