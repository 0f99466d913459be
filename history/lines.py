"""Where commits stand on the tracked branches."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Min

from history.models import Repository


class Landed(NamedTuple):
    sha: str
    at: datetime  # rises in first-parent order
    title: str = ""
    author: str = ""


def load_lines(repository: Repository) -> dict[str, list[Landed]]:
    """Each tracked branch's commits, oldest first.

    A commit that GitHub hasn't told us of, as in an import, stands where its first run does.
    """
    lines: dict[str, dict[str, Landed]] = {}
    tested = repository.runs.filter(is_tracked=True).exclude(sha="").values_list("branch", "sha")
    for branch, sha, at in tested.annotate(at=Min("created_at")):
        lines.setdefault(branch, {})[sha] = Landed(sha, at)
    for row in repository.commits.values_list("branch", "sha", "landed_at", "title", "author"):
        lines.setdefault(row[0], {})[row[1]] = Landed(*row[1:])
    return {branch: sorted(line.values(), key=lambda c: (c.at, c.sha)) for branch, line in lines.items()}
