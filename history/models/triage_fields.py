from typing import Any

from django.db import models


class Triaged(models.Model):
    """What people say about a test or a cluster. Changed only through `history.triage`."""

    note = models.TextField(default="")
    issue_url = models.TextField(default="")
    fix_sha = models.CharField(max_length=64, default="")
    never_excuse = models.BooleanField(default=False)

    class Meta:
        abstract = True

    def combined_triage(self, other: "Triaged") -> dict[str, Any]:
        """Return the values of these fields after taking in `other`. Both notes stay; else ours win."""
        note = self.note or other.note
        if other.note and other.note != note:
            note = f"{note}\n\n{other.note}"
        return {
            "note": note,
            "issue_url": self.issue_url or other.issue_url,
            "fix_sha": self.fix_sha or other.fix_sha,
            "never_excuse": self.never_excuse or other.never_excuse,
        }
