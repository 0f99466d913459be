"""Writes runs and their results to the database. Calling a function twice, or out of order, does no harm.

run = store.record_run(repository, "42", created_at=…, sha=…, branch=…)
attempt = store.record_attempt(run, 1, started_at=…)
prepared = store.prepare_files(repository, [file])
with store.updating_attempt(attempt):
    job = store.record_job(attempt, "test (linux)", started_at=…, finished_at=…)
    store.record_file(job, file, prepared)
"""

from history.store.branches import correct_default_branch, record_pull, tracked_branches, update_tracked_runs
from history.store.commits import CommitFacts, record_commits
from history.store.deduplication import distinct_failure_ids
from history.store.diffs import CommitDiffFacts, record_commit_diffs, record_run_diff
from history.store.files import PreparedFiles, prepare_files, record_file
from history.store.finalising import updating_attempt
from history.store.missing_jobs import declare_finished, update_missing_jobs
from history.store.runs import add_repository, record_attempt, record_job, record_run
from history.store.workflows import record_workflow

# Their names in the first release.
changing = updating_attempt
notice_master = correct_default_branch
retrack = update_tracked_runs

__all__ = [
    "CommitDiffFacts",
    "CommitFacts",
    "PreparedFiles",
    "add_repository",
    "changing",
    "correct_default_branch",
    "declare_finished",
    "distinct_failure_ids",
    "notice_master",
    "prepare_files",
    "record_attempt",
    "record_commit_diffs",
    "record_commits",
    "record_file",
    "record_job",
    "record_pull",
    "record_run",
    "record_run_diff",
    "record_workflow",
    "retrack",
    "tracked_branches",
    "update_missing_jobs",
    "update_tracked_runs",
    "updating_attempt",
]
