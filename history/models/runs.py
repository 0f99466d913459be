from django.db import models
from django.db.models.functions import Cast
from django.utils import timezone

from history.models.repositories import PullRequest, Repository
from history.packing import IdSet


class Workflow(models.Model):
    """One of GitHub's workflows, and the name under which we store its runs."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="workflows", db_index=False)
    github_id = models.BigIntegerField()
    name = models.TextField()  # its file's name, with its id added if another workflow has that name
    is_own = models.BooleanField()  # False if its file is elsewhere, as an organisation's required one is

    class Meta:
        constraints = [models.UniqueConstraint("repository", "github_id", name="workflow_github_id")]


class RunQuerySet(models.QuerySet["Run"]):
    def newest_first(self) -> "RunQuerySet":
        """GitHub's times are whole seconds. Of two runs created in one, the higher id is the later."""
        is_number = models.Q(key__regex=r"^[0-9]{1,18}$")
        run_id = models.Case(
            models.When(is_number, then=Cast("key", models.BigIntegerField())),
            default=0,
            output_field=models.BigIntegerField(),
        )
        return self.order_by("-created_at", run_id.desc(), "-pk")

    def in_merge_queue(self) -> "RunQuerySet":
        """Keep the runs of which `Run.is_in_merge_queue` is true."""
        is_push = models.Q(event="push", is_fork=False, branch__startswith=Run.QUEUE_BRANCH_PREFIX)
        return self.filter(models.Q(event="merge_group") | is_push)


class Run(models.Model):
    """One run of a workflow on one commit. Re-running it adds an attempt."""

    # The `branch` of files that were sent to the gate with no word of where they come from. They all count
    # as one change on the default branch's tip, so they never vouch for each other. No real name has a space.
    UNNAMED_CHANGE = "unnamed change"
    DEPLOYMENT_EVENTS = ("deployment", "deployment_status")  # their runs are for the deployed commit
    QUEUE_BRANCH_PREFIX = "gh-readonly-queue/"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="runs", db_index=False)
    key = models.CharField(max_length=200)  # GitHub's run id, or what an import or upload called it
    from_github = models.BooleanField(default=False)
    workflow = models.TextField(default="")  # its file's name, such as ci.yml; see `Workflow.name`
    workflow_github_id = models.BigIntegerField(null=True)  # None until GitHub has told us
    title = models.TextField(default="")
    event = models.TextField(default="push")
    sha = models.CharField(max_length=64, default="")  # on a pull request: its head
    branch = models.TextField(default="")
    is_fork = models.BooleanField(default=False)
    pull = models.ForeignKey(PullRequest, models.SET_NULL, null=True, related_name="runs")
    is_tracked = models.BooleanField(default=False)  # it tested a commit of a tracked branch
    base_sha = models.CharField(max_length=64, default="")  # of a change, where we know it
    created_at = models.DateTimeField()
    received_at = models.DateTimeField(default=timezone.now)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("repository", "key", name="run_key")]
        indexes = [
            models.Index(fields=["repository", "created_at"]),
            models.Index(fields=["repository", "sha"]),
            models.Index(fields=["repository", "base_sha"], name="run_base"),
        ]

    @property
    def base_branch(self) -> str:
        """The branch that the run's change aims at."""
        if self.pull and self.pull.base_branch:
            return self.pull.base_branch
        return self.repository.default_branch

    @property
    def is_in_merge_queue(self) -> bool:
        """True if it tests a commit of the merge queue. The queue's push to its branch can start one too."""
        is_push = self.event == "push" and not self.is_fork
        return self.event == "merge_group" or (is_push and self.branch.startswith(self.QUEUE_BRANCH_PREFIX))


class Attempt(models.Model):
    """A run's first execution, which is number 1, or one of its re-runs."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts", db_index=False)
    number = models.IntegerField()
    has_started = models.BooleanField(default=True)  # False while a fork's run awaits approval
    is_complete = models.BooleanField(default=True)
    conclusion = models.TextField(default="")  # as GitHub gives it; empty for uploads
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, db_index=True)  # of its last job
    is_red = models.BooleanField(default=False)  # it has a failure that didn't pass on a retry
    # Of an uploaded run: the names of the jobs that have yet to report, and its sender's word that none will.
    missing_jobs = models.JSONField(default=list)
    is_declared_finished = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("run", "number", name="attempt_number")]


class VariantQuerySet(models.QuerySet["Variant"]):
    def known_tests(self) -> dict[int, IdSet]:
        """Return, by variant id, the tests that each variant has been seen to run."""
        return {pk: IdSet.unpack(ids) for pk, ids in self.values_list("pk", "known_tests")}


class Variant(models.Model):
    """Where tests run: a workflow and a job's name, less any shard number."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="variants", db_index=False)
    workflow = models.TextField()
    name = models.TextField()
    is_matched = models.BooleanField(default=True)  # False: holds reports that fit no job
    known_tests = models.BinaryField(default=b"")  # an IdSet of every test seen to run here
    roots = models.JSONField(default=dict)  # by runner, the root folders that its logs have named

    objects = VariantQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint("repository", "workflow", "name", "is_matched", name="variant_name")
        ]


class JobQuerySet(models.QuerySet["Job"]):
    def counted(self) -> "JobQuerySet":
        """Leave out the jobs that were cancelled through no fault of their own."""
        return self.exclude(stop=Job.Stop.DISMISSED)


class Job(models.Model):
    """A finished job that really ran. GitHub's copies of earlier jobs are not stored."""

    class Stop(models.TextChoices):
        """Why the job was cut short, if its annotations or its steps tell."""

        NONE = ""
        TIMEOUT = "timeout"
        RUNNER = "runner"
        DISMISSED = "dismissed"  # superseded, or cancelled by a sibling or a person: no failure

    class Log(models.TextChoices):
        UNREAD = "unread"
        READ = "read"
        MISSING = "missing"

    class ImpliedPasses(models.IntegerChoices):
        """What the job says about tests that its files don't name. See `history.executed_tests`."""

        NAMED_ONLY = 0  # nothing
        OTHERS_PASSED = 1  # its log names only failures, and says that the rest passed
        OTHERS_ASSUMED = 2  # it is green but we have no file of it: that counts as a run, and proves nothing

    RED_CONCLUSIONS = ("failure", "timed_out", "cancelled")

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="jobs", db_index=False)
    key = models.TextField()  # "id:" and GitHub's job id, or "name:" or "artifact:" and a name
    github_id = models.BigIntegerField(null=True)
    variant = models.ForeignKey(Variant, models.CASCADE, related_name="jobs")
    name = models.TextField()
    conclusion = models.TextField(default="")  # as GitHub gives it; empty for uploads
    stop = models.TextField(choices=Stop, default=Stop.NONE)
    failed_step = models.TextField(default="")
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField()
    runner_name = models.TextField(default="")
    runner_host = models.TextField(default="")
    os = models.TextField(default="")
    image_version = models.TextField(default="")
    tested_sha = models.CharField(max_length=64, default="")
    artifact_ids = models.JSONField(default=list)  # as its log names them
    log = models.TextField(choices=Log, default=Log.UNREAD)

    # Derived from its reports by `history.store.finalising`.
    test_set = models.ForeignKey(
        "history.TestSet", models.RESTRICT, null=True, related_name="jobs", db_column="roster_id"
    )
    implied_passes = models.SmallIntegerField(
        choices=ImpliedPasses, default=ImpliedPasses.NAMED_ONLY, db_column="coverage"
    )
    is_incident = models.BooleanField(default=False)  # so many tests failed that they likely share a cause
    stopped_early = models.BooleanField(default=False)  # its test runner says that it gave up
    is_red = models.BooleanField(default=False)

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("attempt", "key", name="job_key")]
        indexes = [models.Index(fields=["variant", "finished_at"])]
