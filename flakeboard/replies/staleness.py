"""Adds a warning to a reply about a repository whose data is stale, as its pages have."""

from dataclasses import asdict

from analysis.wording import one_line
from dashboard.api.status import Stale
from flakeboard.client.questions import Reply
from history.models import Repository
from ingest.staleness import staleness_of

LONGEST_CAUSE = 500


def with_warning(reply: Reply, repository: Repository) -> Reply:
    stale = staleness_of(repository)
    if stale is None:
        return Reply(reply.text, reply.data | {"stale": None})
    warning = f"New results may be missing. {one_line(stale.cause, LONGEST_CAUSE)}"
    if stale.since:
        warning += f" The data was last up to date on {stale.since:%Y-%m-%d at %H:%M} UTC."
    as_json = Stale(**asdict(stale)).model_dump(mode="json")
    return Reply(f"{reply.text}\n\n{warning}", reply.data | {"stale": as_json})
