"""Answers what a run's change, or a stretch of a tracked branch, touched."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from analysis.diffs import Diff, combine
from analysis.diffs.packing import unpack_files
from history import bulk
from history.branch_commits import BranchCommit, commits_in_period, read_commits
from history.expressions import Among
from history.merge_queue import parent_sha_in
from history.models import Job, Repository, Run, StoredDiff

# A run that follows more commits than this has touched too much for their diffs to tell us anything.
MOST_COMMITS_OF_A_RUN = 50
# SQLite limits how deeply conditions nest. With more names than this, every diff is read.
_MOST_NAMES_SEARCHED = 200


class CommitDiff(NamedTuple):
    commit: BranchCommit
    diff: Diff | None  # None if we don't know


def diffs_of_runs(repository: Repository, runs: Iterable[Run]) -> dict[int, Diff]:
    """Return what each run's change touched, by the run's id. A run is left out if we don't know.

    On a tracked branch, the change is every commit since the last other one that the run's red jobs tested.
    """
    runs = list(runs)
    if not runs or not repository.diffs.exists():
        return {}
    diffs = {}
    for run_id, stored in stored_diffs_of_changes(repository, runs).items():
        diffs[run_id] = unpack_diff(stored)
    for run_id, diff in _diffs_since_previous_runs(repository, runs).items():
        if diff.is_complete or diffs.get(run_id, Diff()).is_unknown:
            diffs[run_id] = diff
    return {run_id: diff for run_id, diff in diffs.items() if not diff.is_unknown}


def own_paths_in_queue(repository: Repository, runs: Iterable[Run]) -> dict[int, set[str] | None]:
    """For each run whose diff may hold pull requests ahead in the merge queue, return its own one's files.

    They are by the run's id, and None if we don't know.
    """
    in_queue = [run for run in runs if run.is_in_merge_queue]
    stored = stored_diffs_of_changes(repository, in_queue)
    own_paths = {}
    for run in in_queue:
        row = stored.get(run.pk)
        if row is None:
            continue
        if row.base_sha and row.base_sha == parent_sha_in(run.branch):
            continue  # the diff starts right below the run's own pull request, so it holds no other
        own_paths[run.pk] = None if row.own_paths is None else set(row.own_paths)
    return own_paths


def stored_diffs_of_changes(repository: Repository, runs: list[Run]) -> dict[int, StoredDiff]:
    """Return, by the run's id, the row that holds the diff of its change, and the change's merge base.

    A run with no complete diff of its own takes that of another run of the same commit and change.
    """
    by_run = {}
    by_change: dict[tuple[str, int | str], StoredDiff] = {}
    for batch in bulk.batches(runs):
        rows = repository.diffs.filter(sha__in={run.sha for run in batch} - {""}, run__isnull=False)
        own_rows = StoredDiff.objects.filter(Among("run", [run.pk for run in batch]))
        for query in (rows, own_rows):
            # A later row replaces an earlier one, so the newest complete diff wins.
            for row in query.select_related("run").order_by("is_complete", "pk"):
                assert row.run
                by_run[row.run.pk] = row
                if row.sha:
                    by_change[_change_key(row.run)] = row

    found = {}
    for run in runs:
        own = by_run.get(run.pk)
        shared = by_change.get(_change_key(run))
        if own and (own.is_complete or shared is None):
            found[run.pk] = own
        elif shared:
            found[run.pk] = shared
    return found


def _change_key(run: Run) -> tuple[str, int | str]:
    return run.sha, run.pull_id or run.branch


class _Work(NamedTuple):
    """What a job has done on a commit: it ran at all, or it ran its tests too."""

    variant_id: int
    is_testing: bool


@dataclass
class _Walk:
    """Goes back from a tracked run's commit, a diff at a time, to the commit of the run before it."""

    run: Run
    red_work: set[_Work]  # of the run's red jobs
    sha: str  # whose diff comes next
    diffs: list[Diff] = field(default_factory=list)  # newest first
    # How many of `diffs` came after the workflow's previous run, if that run lacked some of `red_work`.
    since_workflow_ran: int | None = None

    def give_up(self) -> None:
        """End the walk with an incomplete diff.

        We may have found no earlier run because the red job is new. So only the diffs since the workflow's
        previous run are kept: the job mustn't be blamed on all the commits that we went by.
        """
        self.diffs = [*self.diffs[: self.since_workflow_ran], Diff()]


def _diffs_since_previous_runs(repository: Repository, runs: list[Run]) -> dict[int, Diff]:
    tracked = [run for run in runs if run.is_tracked and run.sha]
    if not tracked:
        return {}
    red_work = defaultdict(set)
    red_jobs = Job.objects.filter(Among("attempt__run", [run.pk for run in tracked]), is_red=True)
    for run_id, variant_id, test_set_id in red_jobs.values_list("attempt__run", "variant", "test_set"):
        red_work[run_id].add(_Work(variant_id, is_testing=test_set_id is not None))

    walks = [_Walk(run, red_work[run.pk], run.sha) for run in tracked]
    for batch in bulk.batches(walks):
        unfinished = batch
        for _ in range(MOST_COMMITS_OF_A_RUN):
            if unfinished:
                unfinished = _step_back(repository, unfinished)
        for walk in unfinished:
            walk.give_up()
    return {walk.run.pk: combine(walk.diffs[::-1]) for walk in walks}


def _step_back(repository: Repository, walks: list[_Walk]) -> list[_Walk]:
    """Add one diff to each walk. Return the walks that have further to go."""
    rows = {
        row.sha: row for row in repository.diffs.of_commits().filter(sha__in={walk.sha for walk in walks})
    }
    work_done = _work_done(repository, {row.base_sha for row in rows.values()} - {""})
    unfinished = []
    for walk in walks:
        row = rows.get(walk.sha)
        if row is None:
            walk.give_up()
            continue
        walk.diffs.append(unpack_diff(row))
        if not row.base_sha:  # its sender says that it covers all that is new
            continue
        work_on_base = work_done.get((row.base_sha, walk.run.branch, walk.run.workflow))
        if work_on_base and walk.red_work <= work_on_base:
            continue
        if work_on_base and walk.since_workflow_ran is None:
            walk.since_workflow_ran = len(walk.diffs)
        walk.sha = row.base_sha
        unfinished.append(walk)
    return unfinished


def _work_done(repository: Repository, shas: set[str]) -> dict[tuple[str, str, str], set[_Work]]:
    """Return what the jobs that ran to their end on these commits did, by SHA, branch and workflow."""
    runs = repository.runs.filter(sha__in=shas, is_tracked=True)
    jobs = Job.objects.counted().filter(attempt__run__in=runs)
    fields = ("attempt__run__sha", "attempt__run__branch", "attempt__run__workflow", "variant")
    rows = jobs.values_list(*fields, "is_red", "test_set", "stopped_early")
    work_done = defaultdict(set)
    for sha, branch, workflow, variant_id, is_red, test_set_id, stopped_early in rows:
        work_done[sha, branch, workflow].add(_Work(variant_id, is_testing=False))
        # A job that failed before its tests, or among them, may have left a bug in this commit unseen.
        if not is_red or (test_set_id is not None and not stopped_early):
            work_done[sha, branch, workflow].add(_Work(variant_id, is_testing=True))
    return work_done


def commit_diffs(
    repository: Repository, branch: str, after: float, until: float, touching: Collection[str] | None = None
) -> list[CommitDiff]:
    """Return a tracked branch's commits, oldest first, whose commit time is after one time, up to another.

    `touching` has file names without folders, such as "cart.py". With it, only the commits that are known
    to touch a file of such a name are returned, and `are_diffs_complete` tells whether that is all of them.
    """
    listed, first_runs = commits_in_period(repository, branch, after, until)
    rows = repository.diffs.of_commits().filter(sha=OuterRef("sha"))
    if touching is not None:
        rows = rows.filter(_has_any_name(touching))
        listed = listed.filter(Exists(rows.filter(base_sha=OuterRef("parent_sha"))))
        first_runs = first_runs.filter(Exists(rows))
    commits = read_commits(listed, first_runs)[branch]
    diffs = diffs_of_commits(repository, branch, [commit.sha for commit in commits])
    return [CommitDiff(commit, diffs.get(commit.sha)) for commit in commits]


def diffs_of_commits(repository: Repository, branch: str, shas: list[str]) -> dict[str, Diff]:
    """Return the diffs of a tracked branch's commits, by SHA. A commit is left out if we don't know."""
    diffs = {}
    for batch in bulk.batches(shas):
        commit = repository.commits.filter(branch=branch, sha=OuterRef("sha"))
        # The diff of a whole push isn't that of its last commit, once we know of the others.
        is_of_push = Exists(commit.exclude(parent_sha=OuterRef("base_sha")))
        for row in repository.diffs.of_commits().filter(~is_of_push, sha__in=batch):
            diff = unpack_diff(row)
            if not diff.is_unknown:
                diffs[row.sha] = diff
    return diffs


def are_diffs_complete(repository: Repository, branch: str, after: float, until: float) -> bool:
    """True if we know every file that the branch's commits in this period touched."""
    listed, first_runs = commits_in_period(repository, branch, after, until)
    complete = repository.diffs.of_commits().filter(sha=OuterRef("sha"), is_complete=True)
    if listed.exclude(Exists(complete.filter(base_sha=OuterRef("parent_sha")))).exists():
        return False
    return not first_runs.exclude(Exists(_without_gap(repository, branch, complete))).exists()


def _without_gap(repository: Repository, branch: str, rows: QuerySet[StoredDiff]) -> QuerySet[StoredDiff]:
    """Leave out the diffs that start at a commit of which we have heard nothing."""
    base_runs = repository.runs.filter(sha=OuterRef("base_sha"), branch=branch)
    base_commits = repository.commits.filter(sha=OuterRef("base_sha"), branch=branch)
    return rows.filter(Q(base_sha="") | Exists(base_runs) | Exists(base_commits))


def _has_any_name(names: Collection[str]) -> Q:
    if len(names) > _MOST_NAMES_SEARCHED:
        return Q()
    condition = Q(pk__in=[])
    for name in names:
        condition |= Q(file_names__contains=f"/{name}/")
    return condition


def unpack_diff(row: StoredDiff) -> Diff:
    return Diff(unpack_files(bytes(row.packed_files)), row.is_complete)
