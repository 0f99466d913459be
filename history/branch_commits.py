"""Where commits stand on the tracked branches."""

from operator import attrgetter
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef

from history.expressions import Seconds
from history.models import Repository


class BranchCommit(NamedTuple):
    sha: str
    commit_time: float  # a time, in seconds since the epoch, that rises in first-parent order
    title: str = ""
    author: str = ""


def load_branch_commits(repository: Repository) -> dict[str, list[BranchCommit]]:
    """Each tracked branch's commits, oldest first.

    A commit that GitHub hasn't told us of, as in an import, stands where its first run does.
    """
    told = repository.commits.filter(branch=OuterRef("branch"), sha=OuterRef("sha"))
    tested = repository.runs.filter(~Exists(told), is_tracked=True).exclude(sha="")
    lines: dict[str, dict[str, BranchCommit]] = {}
    for row in (
        *tested.values_list("branch", "sha").annotate(commit_time=Min(Seconds("created_at"))),
        *repository.commits.values_list("branch", "sha", Seconds("landed_at"), "title", "author"),
    ):
        lines.setdefault(row[0], {})[row[1]] = BranchCommit(*row[1:])
    return {
        branch: sorted(line.values(), key=attrgetter("commit_time", "sha")) for branch, line in lines.items()
    }
