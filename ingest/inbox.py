"""Everything that comes in waits here, in the database, until it has been stored."""

from ingest.github.handlers import HANDLERS as GITHUB_HANDLERS
from ingest.models import InboxItem
from work_queue.queue import Queue

# Each kind of item, and the function that handles it. The kinds are stored, so they can't be renamed.
inbox = Queue(
    InboxItem,
    {
        "backtest": "ingest.backtests.backtest_item",
        "delete": "ingest.deletion.delete_item",
        "demo": "ingest.demo.loading.load",
        "files": "ingest.files.read_files",
        "finish": "ingest.finishing.handle_finish",
        "hints": "ingest.hints.store_hints_item",
        "runs": "ingest.batches.read_batch",
        "redact": "ingest.upgrades.redact_item",
        "regroup": "ingest.upgrades.regroup_item",
        "summarise": "ingest.summaries.summarise_item",
        **GITHUB_HANDLERS,
    },
)
