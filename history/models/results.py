from collections.abc import Iterable

from django.db import models

from analysis.codeowners import likely_file
from analysis.results import TestName
from analysis.roots import working_folder
from analysis.stats.enums import State
from history.expressions import Among
from history.models.repositories import Repository
from history.models.runs import Job
from history.models.triage_fields import Triaged
from history.packing import IdSet


class TestQuerySet(models.QuerySet["Test"]):
    def joined_in(self, repository: Repository) -> dict[int, int]:
        """Return a map from the id of each renamed test's old name to the test's current id."""
        # Asked this way round, it reads the few joined tests and not all of the repository's.
        joined = self.filter(joined_to__gt=0).values_list("pk", "joined_to", "repository")
        current_ids = {}
        for old_id, current_id, repository_id in joined:
            if current_id and repository_id == repository.pk:
                current_ids[old_id] = current_id
        return current_ids

    def current(self) -> "TestQuerySet":
        """Leave out the old names of renamed tests."""
        return self.filter(joined_to=None)

    def resolve(self, test_id: int) -> "Test | None":
        """Return the test with this id, or the test that it was joined to. None if there is no such id."""
        test = self.select_related("joined_to").filter(pk=test_id).first()
        if test is None:
            return None
        return test.current


class Test(Triaged):
    """A test case. Its other fields are as the files give them, and `key` and `root` identify it."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="tests", db_index=False)
    key = models.TextField()
    name = models.TextField()
    file = models.TextField(default="")
    classname = models.TextField(default="")
    title = models.TextField(default="")
    runner = models.TextField(default="")
    root = models.TextField(default="")  # see `analysis.roots`; empty until a runner or a sender names it
    is_suite_entry = models.BooleanField(default=False)  # named only when it fails: `analysis.suite_entries`
    # Set on the old name of a renamed test: its history then counts as the other's.
    joined_to = models.ForeignKey("self", models.SET_NULL, null=True, related_name="aliases")

    # Derived by `verdicts.storing`.
    state = models.TextField(choices=[(state, state) for state in State], default=State.HEALTHY)
    state_since = models.DateTimeField(null=True)
    first_failure = models.ForeignKey("history.Failure", models.SET_NULL, null=True, related_name="+")
    # Reassess it after this many more passes. Fewer can't change its state.
    recheck_in = models.IntegerField(null=True)

    objects = TestQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("repository", "key", "root", name="test_key_in_root")]
        indexes = [
            models.Index(fields=["repository", "state"]),
            models.Index(fields=["repository", "recheck_in"]),
            models.Index(
                fields=["repository"], condition=models.Q(is_suite_entry=True), name="test_suite_entries"
            ),
        ]

    @property
    def current(self) -> "Test":
        """The test under its current name: itself, unless it is the old name of a renamed test."""
        return self.joined_to or self

    @property
    def current_id(self) -> int:
        """The id of `current`. It takes no query."""
        return self.joined_to_id or self.pk

    def all_ids(self) -> list[int]:
        """Return the test's id, then those of its old names. Its results are stored under any of them."""
        return [self.pk, *self.aliases.values_list("pk", flat=True)]

    @property
    def identity(self) -> TestName:
        return TestName(self.key, self.name, self.file, self.classname, self.title, self.runner, self.root)

    @property
    def folder(self) -> str:
        """The folder of a monorepo that the test's name starts from, or "" for the repository's top."""
        return working_folder(self.identity)

    @property
    def path(self) -> str:
        """The test's file from the repository's top. It is a guess if the runner named no file."""
        return likely_file(self.identity)


class TestSetQuerySet(models.QuerySet["TestSet"]):
    def unpacked(self, ids: Iterable[int]) -> dict[int | None, tuple[IdSet, IdSet]]:
        """Return a pair for each of these test sets, by id: the tests that ran, and those skipped."""
        rows = self.filter(Among("pk", set(ids))).values_list("pk", "ran", "skipped")
        return {pk: (IdSet.unpack(ran), IdSet.unpack(skipped)) for pk, ran, skipped in rows}


class TestSet(models.Model):
    """The tests that a job named. Jobs mostly repeat one another, so they share test sets."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="test_sets", db_index=False)
    digest = models.CharField(max_length=32)
    ran = models.BinaryField()  # an IdSet: passed or failed
    skipped = models.BinaryField()  # an IdSet; empty when none were

    objects = TestSetQuerySet.as_manager()

    class Meta:
        db_table = "history_roster"
        constraints = [models.UniqueConstraint("repository", "digest", name="roster_digest")]


class Report(models.Model):
    """One file of a job, a JUnit report or a log, as we parsed it. The file itself is not kept."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="reports", db_index=False)
    name = models.TextField()
    digest = models.CharField(max_length=64)
    is_log = models.BooleanField(default=False)
    error = models.TextField(default="")  # why it couldn't be read
    cases = models.IntegerField(default=0)  # how many test cases it counts, named or not
    others_passed = models.BooleanField(default=False)  # tests that the log doesn't name passed
    unnamed_retries = models.IntegerField(default=0)  # of tests that the log doesn't name
    runners = models.JSONField(default=list)  # the names of the test runners that it comes from
    roots = models.JSONField(default=dict)  # by runner, the root folders that it or its sender names
    moved_to_root = models.TextField(default="")  # see `history.store.roots`
    early_stop = models.SmallIntegerField(default=0)  # an `analysis.results.EarlyStop`
    tries = models.BinaryField(default=b"")  # see `history.packing.Tries`
    line_hashes = models.BinaryField(default=b"")  # of a green log; see `history.store.green_diff`
    is_summary_job = models.BooleanField(default=False)  # the log shows a job that only checks other jobs
    tells_of_other_jobs = models.BooleanField(default=False)  # and says so, unlike a bare `exit 1`

    class Meta:
        constraints = [models.UniqueConstraint("job", "digest", name="report_digest")]
