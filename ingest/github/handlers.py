"""The inbox's kinds of GitHub work, and the function that does each. The strings are stored."""

REPOSITORY = "github.repository"
LISTING = "github.listing"
COMMITS = "github.line"
COMMIT_DIFFS = "github.commit_diffs"
CHANGE_DIFF = "github.change_diff"
RUN = "github.run"
PULL = "github.pull"
MERGE_QUEUE = "github.merge_queue"
POLL = "github.poll"
RERUN_SCAN = "github.sweep"
INSTALLATIONS = "github.installations"
AUTO_ADD = "github.newcomer"

HANDLERS = {
    REPOSITORY: "ingest.github.repositories.refresh",
    LISTING: "ingest.github.listing.backfill",
    COMMITS: "ingest.github.commits.fetch",
    COMMIT_DIFFS: "ingest.github.diffs.fetch_commit_diffs",
    CHANGE_DIFF: "ingest.github.diffs.fetch_change_diff",
    RUN: "ingest.github.runs.fetch",
    PULL: "ingest.github.pulls.fetch",
    MERGE_QUEUE: "ingest.github.merge_queue.fetch",
    POLL: "ingest.github.polling.poll",
    RERUN_SCAN: "ingest.github.polling.scan_for_reruns",
    INSTALLATIONS: "ingest.github.installations.match_connections",
    AUTO_ADD: "ingest.github.repositories.auto_add_repository",
}
