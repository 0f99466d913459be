from django.db import models

from history.models.repositories import Repository
from history.models.runs import Run


class StoredDiffQuerySet(models.QuerySet["StoredDiff"]):
    def of_commits(self) -> "StoredDiffQuerySet":
        # SQLite would read them all through the index of runs. Adding 0 makes it use that of SHAs instead.
        return self.alias(unindexed_run=models.F("run_id") + 0).filter(unindexed_run__isnull=True)

    def of_renaming_commits(self) -> "StoredDiffQuerySet":
        """Those of the commits that moved a file, or renamed something in one."""
        return self.of_commits().filter(renamed_files__gt="")


class StoredDiff(models.Model):
    """What changed from `base_sha` to `sha`. `history.diffs` reads these, and `history.store` writes them.

    With a run, it is the diff of that run's change, from its merge base. Without one, it is the diff of a
    tracked branch's commit, from its first parent, or of a whole push if that is all we were sent.
    One that is incomplete and has no files records that we asked, and got no answer.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="diffs", db_index=False)
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    sha = models.CharField(max_length=64)
    base_sha = models.CharField(max_length=64, default="")  # empty if its sender didn't say
    is_complete = models.BooleanField()
    file_names = models.TextField()  # old and new, without folders, for searching: /cart.py/test_cart.py/
    renamed_files = models.TextField(default="")  # the same, of those that moved or have renames; or empty
    packed_files = models.BinaryField()
    # A merge queue's commit also holds the pull requests ahead. These are the files of its own, if we know.
    own_paths = models.JSONField(null=True)
    received_at = models.DateTimeField(auto_now_add=True)

    objects = StoredDiffQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint("repository", "sha", condition=models.Q(run=None), name="diff_of_commit")
        ]
        indexes = [
            models.Index(fields=["repository", "sha"], name="diff_sha"),
            models.Index(
                fields=["repository"],
                condition=models.Q(renamed_files__gt=""),
                name="diff_with_renames",
            ),
        ]
