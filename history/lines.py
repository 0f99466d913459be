"""Where commits stand on the tracked branches."""

from operator import attrgetter
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef

from history.expressions import Seconds
from history.models import Repository


class Landed(NamedTuple):
    sha: str
    position: float  # a time, in seconds since the epoch, that rises in first-parent order
    title: str = ""
    author: str = ""


def load_lines(repository: Repository) -> dict[str, list[Landed]]:
    """Each tracked branch's commits, oldest first.

    A commit that GitHub hasn't told us of, as in an import, stands where its first run does.
    """
    told = repository.commits.filter(branch=OuterRef("branch"), sha=OuterRef("sha"))
    tested = repository.runs.filter(~Exists(told), is_tracked=True).exclude(sha="")
    lines: dict[str, dict[str, Landed]] = {}
    for row in (
        *tested.values_list("branch", "sha").annotate(position=Min(Seconds("created_at"))),
        *repository.commits.values_list("branch", "sha", Seconds("landed_at"), "title", "author"),
    ):
        lines.setdefault(row[0], {})[row[1]] = Landed(*row[1:])
    return {
        branch: sorted(line.values(), key=attrgetter("position", "sha")) for branch, line in lines.items()
    }
