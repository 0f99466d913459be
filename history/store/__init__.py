"""The only way in. Every function may be called twice, or in any order, to the same effect.

run = store.record_run(repository, "42", created_at=…, sha=…, branch=…)
attempt = store.record_attempt(run, 1, started_at=…)
with store.changing(attempt):
    job = store.record_job(attempt, "test (linux)", started_at=…, finished_at=…)
    store.record_file(job, file_result)
"""

from history.store.branches import (
    CommitFacts,
    notice_master,
    record_commits,
    record_pull,
    retrack,
    tracked_branches,
)
from history.store.files import record_file
from history.store.missing_jobs import declare_finished, update_missing_jobs
from history.store.runs import add_repository, record_attempt, record_job, record_run
from history.store.settling import changing
from history.store.workflows import record_workflow

__all__ = [
    "CommitFacts",
    "add_repository",
    "changing",
    "declare_finished",
    "notice_master",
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
]
