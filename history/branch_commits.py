"""Where commits stand on the tracked branches.

A commit that GitHub hasn't listed, as in an import, stands where its first run does.
"""

from collections import defaultdict
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef, QuerySet, Subquery

from analysis.stats.jobs import FOREVER
from history.expressions import Seconds
from history.models import Commit, Repository, Run


class BranchCommit(NamedTuple):
    sha: str
    commit_time: float  # a time, in seconds since the epoch, that rises in first-parent order
    title: str = ""
    author: str = ""


def load_branch_commits(repository: Repository) -> dict[str, list[BranchCommit]]:
    """Return each tracked branch's commits, oldest first."""
    return read_commits(repository.commits.all(), _first_runs_of_unlisted_commits(repository))


def load_commits_between(
    repository: Repository, branch: str, since: float, until: float
) -> list[BranchCommit]:
    """Return a branch's commits between two times, oldest first, with at least one more on either side."""
    listed = repository.commits.filter(branch=branch)
    first_runs = _first_runs_of_unlisted_commits(repository).filter(branch=branch)
    listed_times = listed.order_by("landed_at").values_list("landed_at", flat=True)
    run_times = first_runs.order_by("created_at").values_list("created_at", flat=True)

    start = datetime.fromtimestamp(since, UTC)
    before = listed_times.filter(landed_at__lt=start).last() or run_times.filter(created_at__lt=start).last()
    end = datetime.fromtimestamp(until, UTC)
    after = listed_times.filter(landed_at__gt=end).first() or run_times.filter(created_at__gt=end).first()
    times = (before or start, after or end)
    by_branch = read_commits(
        listed.filter(landed_at__range=times), first_runs.filter(created_at__range=times)
    )
    return by_branch[branch]


def commits_in_period(
    repository: Repository, branch: str, after: float, until: float
) -> tuple[QuerySet[Commit], QuerySet[Run]]:
    """Return a branch's commits after one time, up to another, as `read_commits` takes them.

    That is: those that GitHub has listed, and the first run of each one that it hasn't.
    """
    listed = repository.commits.filter(branch=branch)
    first_runs = _first_runs_of_unlisted_commits(repository).filter(branch=branch)
    if after > -FOREVER:
        start = datetime.fromtimestamp(after, UTC)
        listed = listed.filter(landed_at__gt=start)
        first_runs = first_runs.filter(created_at__gt=start)
    if until < FOREVER:
        end = datetime.fromtimestamp(until, UTC)
        listed = listed.filter(landed_at__lte=end)
        first_runs = first_runs.filter(created_at__lte=end)
    return listed, first_runs


def _first_run_time(repository: Repository) -> Subquery:
    """Return, for a query on runs, when the first tracked run of each one's commit was created.

    To ask for an earlier run instead would make SQLite go through all earlier runs, for every row.
    """
    same_commit = repository.runs.filter(branch=OuterRef("branch"), sha=OuterRef("sha"), is_tracked=True)
    return Subquery(same_commit.values("sha").annotate(first=Min("created_at")).values("first"))


def _first_runs_of_unlisted_commits(repository: Repository) -> QuerySet[Run]:
    is_listed = Exists(repository.commits.filter(branch=OuterRef("branch"), sha=OuterRef("sha")))
    runs = repository.runs.filter(~is_listed, is_tracked=True).exclude(sha="")
    return runs.filter(created_at=_first_run_time(repository))


def read_commits(listed: QuerySet[Commit], first_runs: QuerySet[Run]) -> defaultdict[str, list[BranchCommit]]:
    """Return these commits, and those of these runs, oldest first for each branch."""
    commits = defaultdict(list)
    for row in listed.values_list("branch", "sha", Seconds("landed_at"), "title", "author"):
        commits[row[0]].append(BranchCommit._make(row[1:]))
    # Several workflows may have started on a commit at the same moment.
    for branch, sha, created in set(first_runs.values_list("branch", "sha", Seconds("created_at"))):
        commits[branch].append(BranchCommit(sha, created))
    for of_one_branch in commits.values():
        of_one_branch.sort(key=attrgetter("commit_time", "sha"))
    return commits
