"""The inbox's kinds of GitHub work, and the function that does each."""

REPOSITORY = "github.repository"
LISTING = "github.listing"
LINE = "github.line"
RUN = "github.run"
PULL = "github.pull"
POLL = "github.poll"
SWEEP = "github.sweep"
INSTALLATIONS = "github.installations"
NEWCOMER = "github.newcomer"

HANDLERS = {
    REPOSITORY: "ingest.github.repositories.refresh",
    LISTING: "ingest.github.listing.backfill",
    LINE: "ingest.github.lines.fetch",
    RUN: "ingest.github.runs.fetch",
    PULL: "ingest.github.pulls.fetch",
    POLL: "ingest.github.polling.poll",
    SWEEP: "ingest.github.polling.sweep",
    INSTALLATIONS: "ingest.github.installations.match_connections",
    NEWCOMER: "ingest.github.repositories.welcome",
}
