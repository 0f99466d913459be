from django.db import models

from analysis import results
from analysis.stats.enums import Lean, Proof, Verdict
from history import packing
from history.models.repositories import Repository
from history.models.results import Report, Test
from history.models.runs import Job
from history.models.triage_fields import Triaged


class Cluster(Triaged):
    """Fingerprints that probably share a cause. Clusters are for browsing, and never excuse a failure."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="clusters")
    name = models.TextField(default="")  # given by a person, and shown in place of the title
    # A merged cluster stays, so that its id still leads somewhere.
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="absorbed")
    # A failure with the error that its title and its address name. Until a merge or a split sets this,
    # that is its first failure.
    named_after = models.ForeignKey("history.Failure", models.SET_NULL, null=True, related_name="+")
    # Its name, note and issue_url at its last merge, less what other clusters had brought.
    own_triage = models.JSONField(default=dict)

    # Derived by `history.cluster_titles`.
    title = models.TextField(default="")
    first_failure = models.ForeignKey("history.Failure", models.SET_NULL, null=True, related_name="+")

    @property
    def label(self) -> str:
        return self.name or self.title

    def partial_fixes(self) -> dict[str, list[int]]:
        """Return the fixes that hold for only some of its fingerprints, with the ids of those."""
        fixes: dict[str, list[int]] = {}
        for pk, sha in self.fingerprints.exclude(fix_sha="").order_by("pk").values_list("pk", "fix_sha"):
            fixes.setdefault(sha, []).append(pk)
        return fixes


class ClusterKey(models.Model):
    """A fingerprint with this key joins this cluster."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=40)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="keys")

    class Meta:
        constraints = [models.UniqueConstraint("repository", "key", name="cluster_key")]


class Fingerprint(models.Model):
    """An error's identity: failures with one fingerprint failed alike. See docs/reference/grouping.md."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="fingerprints", db_index=False)
    key = models.CharField(max_length=40)
    version = models.SmallIntegerField()  # of the grouping algorithm
    # Its failures were redacted again, so they must be grouped again.
    has_changed_text = models.BooleanField(default=False)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="fingerprints")
    is_pinned = models.BooleanField(default=False)  # a person split it off, so it stays in its cluster
    # Its cluster's fix, from before a merge with a cluster that lacked it. Empty while its cluster has a fix.
    fix_sha = models.CharField(max_length=64, default="")
    is_generic = models.BooleanField(default=False)  # too vague to identify an error or excuse one
    exception = models.TextField(default="")
    title = models.TextField(default="")
    parts = models.JSONField(default=list)  # [label, value] of all that went into it
    features = models.JSONField(default=dict)  # what `analysis.grouping.similarity` compares

    class Meta:
        constraints = [models.UniqueConstraint("repository", "key", name="fingerprint_key")]
        indexes = [models.Index(fields=["version", "has_changed_text"], name="fingerprint_outdated")]

    @property
    def named_fix(self) -> str:
        return self.cluster.fix_sha or self.fix_sha


class NeighbourKey(models.Model):
    """An index for finding similar failures: only fingerprints that share a key are compared."""

    fingerprint = models.ForeignKey(Fingerprint, models.CASCADE, related_name="neighbour_keys")
    key = models.CharField(max_length=40, db_index=True)


class FailureQuerySet(models.QuerySet["Failure"]):
    def counted(self) -> "FailureQuerySet":
        return self.filter(is_counted=True)


class Failure(models.Model):
    """A failed test, or a failed job with no test to blame. Show only those that are `counted()`."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="failures", db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="failures")
    # None for the placeholder failure of a red job whose files don't say what failed.
    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="failures")
    test = models.ForeignKey(Test, models.CASCADE, null=True, related_name="failures", db_index=False)
    fingerprint = models.ForeignKey(Fingerprint, models.RESTRICT, related_name="failures", db_index=False)
    cause = models.TextField(choices=[(cause, cause) for cause in results.Cause])
    passed_on_retry = models.BooleanField(default=False)
    failed_tries = models.IntegerField(default=1)
    at = models.DateTimeField()  # when its job finished
    # False for a duplicate, as when both a log and a report describe one failure. Also False in a job that
    # was dismissed, or that only checks other jobs.
    is_counted = models.BooleanField(default=False)

    # Derived by `verdicts.storing`. Read verdicts through `verdicts.failures`.
    is_flake = models.BooleanField(default=False)
    is_first_try = models.BooleanField(default=True)  # of its test, in its run and variant
    verdict = models.TextField(choices=[(verdict, verdict) for verdict in Verdict], default="")
    lean = models.TextField(choices=[(lean, lean) for lean in Lean], default="")
    explanation = models.JSONField(default=dict, db_column="grounds")  # of both

    packed_text = models.BinaryField(default=b"")
    packed_excerpt = models.BinaryField(default=b"")  # emptied by retention

    objects = FailureQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["repository", "at"]),
            models.Index(fields=["test", "at"]),
            models.Index(fields=["fingerprint", "at"]),
        ]

    @property
    def as_read(self) -> results.Failure:
        """The failure as its reader returned it: text, message, step and excerpt."""
        return results.Failure(
            test=self.test.identity if self.test else None,
            cause=results.Cause(self.cause),
            passed_on_retry=self.passed_on_retry,
            failed_tries=self.failed_tries,
            excerpt=results.Excerpt(**packing.unpack_json(self.packed_excerpt))
            if self.packed_excerpt
            else None,
            **packing.unpack_json(self.packed_text),
        )


class Evidence(models.Model):
    """The proof that a failure was a flake, and when we got it. Retention never deletes it."""

    failure = models.OneToOneField(Failure, models.CASCADE, primary_key=True, related_name="evidence")
    proof = models.TextField(choices=[(proof, proof) for proof in Proof])
    at = models.DateTimeField()
    passed_in = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")


class FailureMode(models.Model):
    """One test's failures that match one another. Derived by `history.matching.failure_modes`."""

    test = models.ForeignKey(Test, models.CASCADE, related_name="failure_modes")
    # The one that the pages show. Two modes share it if one assertion has moved to another's line.
    fingerprint = models.ForeignKey(Fingerprint, models.CASCADE, related_name="failure_modes")
    other_fingerprint_ids = models.JSONField(default=list)
    template = models.TextField(default="")  # its message with * for what varies, if anything does
    # Of some failures that brought a new fingerprint: [its id, its `MatchKind`, the id of an earlier failure]
    matches = models.JSONField(default=list)
    state = models.TextField()  # as a test's, but "healthy" here means: not known to flake
    is_never_excused = models.BooleanField(default=False)  # its test is so marked, or one of its clusters
    failures = models.IntegerField()
    flakes = models.IntegerField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()

    class Meta:
        db_table = "history_way"

    @property
    def fingerprint_ids(self) -> set[int]:
        return {self.fingerprint_id, *self.other_fingerprint_ids}
