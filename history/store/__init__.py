"""Writes runs and their results to the database. Calling a function twice, or out of order, does no harm.

run = store.record_run(repository, "42", created_at=…, sha=…, branch=…)
attempt = store.record_attempt(run, 1, started_at=…)
prepared = store.prepare_files(repository, [file])
with store.updating_attempt(attempt):
    job = store.record_job(attempt, "test (linux)", started_at=…, finished_at=…)
    store.record_file(job, file, prepared)
"""

from history.store.branches import (
    CommitFacts,
    notice_master,
    record_commits,
    record_pull,
    retrack,
    tracked_branches,
)
from history.store.deduplication import distinct_failure_ids
from history.store.files import PreparedFiles, prepare_files, record_file
from history.store.finalising import updating_attempt
from history.store.missing_jobs import declare_finished, update_missing_jobs
from history.store.runs import add_repository, record_attempt, record_job, record_run
from history.store.workflows import record_workflow

changing = updating_attempt  # its name in the first release

__all__ = [
    "CommitFacts",
    "PreparedFiles",
    "add_repository",
    "changing",
    "declare_finished",
    "distinct_failure_ids",
    "notice_master",
    "prepare_files",
    "record_attempt",
    "record_commits",
    "record_file",
    "record_job",
    "record_pull",
    "record_run",
    "record_workflow",
    "retrack",
    "tracked_branches",
    "update_missing_jobs",
    "updating_attempt",
]
