from django.db import models


class PendingRedaction(models.Model):
    """Says that stored text must be redacted again, and how far that has come.

    A migration adds the one row, and `history.stored_secrets` deletes it when it has finished.
    """

    step = models.IntegerField(default=0)  # an index into `history.stored_secrets.progress.STEPS`
    last_id = models.BigIntegerField(null=True)  # of the last row that this step has finished
