"""Decides which run and pull request an upload belongs to."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from analysis.files import FileResult
from history import merge_queue, store
from history.models import PullRequest, Repository, Run
from ingest.upload_metadata import UploadMetadata


def run_key(repository: Repository, metadata: UploadMetadata) -> str:
    """Return the key of the run that an upload with a `run` id belongs to.

    Some CIs number each branch's builds from 1. So if the run "7" is stored with another commit or pull
    request, the key becomes "7-3f2a9c1", and if that is taken too, "7-3f2a9c1-pr12".
    """
    suffixes = []
    if metadata.commit:
        suffixes.append(metadata.commit[:7])
    if metadata.pr:
        suffixes.append(f"pr{metadata.pr}")

    key = metadata.run
    prefix = metadata.run[:170]  # leaves room in the column for the suffixes
    for suffix in suffixes:
        run = repository.runs.filter(key=key, from_github=False).select_related("pull").first()
        if run is None or not _is_another_run(metadata, run):
            break
        key = f"{prefix}-{suffix}"
        prefix = key
    return key


def _is_another_run(metadata: UploadMetadata, run: Run) -> bool:
    """Return True if the stored run has another commit or pull request than the upload."""
    # Either SHA may be abbreviated, or empty.
    same_commit = metadata.commit.startswith(run.sha) or run.sha.startswith(metadata.commit)
    if not same_commit:
        return True
    if metadata.pr and run.pull:
        return run.pull.number != metadata.pr
    return False


def _key_by_content(metadata: UploadMetadata, files: Sequence[FileResult]) -> str:
    """Make a key for a run that has no id, such that sending the same files again adds nothing."""
    content = [metadata.commit, metadata.branch, str(metadata.pr)]
    content += sorted(file.digest for file in files)
    if metadata.path_prefix:
        content.append(metadata.path_prefix)
    digest = hashlib.sha256("\n".join(content).encode()).hexdigest()
    if metadata.label:
        return f"{metadata.label[:150]}-{digest[:6]}"
    return digest[:12]


def record_upload_run(
    repository: Repository, metadata: UploadMetadata, files: Sequence[FileResult], at: datetime
) -> Run:
    """Create or update the run of an upload, and its pull request."""
    pull = None
    branch = metadata.branch or repository.default_branch
    if metadata.pr:
        pull = store.record_pull(repository, metadata.pr)
        if branch == repository.default_branch:
            branch = ""  # a pull request's run must not count as a run of the default branch
    event = "pull_request" if pull else "push"
    queued_pull = _queued_pull(repository, branch)
    if queued_pull:
        pull = queued_pull
        event = "merge_group"
    if metadata.run:
        key = run_key(repository, metadata)
    else:
        key = _key_by_content(metadata, files)
    run = store.record_run(
        repository,
        key,
        created_at=at,
        workflow=metadata.workflow,
        event=event,
        sha=metadata.commit,
        branch=branch,
        pull=pull,
    )
    store.correct_default_branch(run)
    # Only a pull request that we read from GitHub has `updated_at`, and GitHub knows its head best.
    if run.pull and not run.pull.updated_at:
        run.pull = _update_pull_head(repository, run.pull)
    return run


def _queued_pull(repository: Repository, branch: str) -> PullRequest | None:
    """Return the pull request that a merge queue's branch tests, if GitHub has told us of it."""
    number = merge_queue.pull_number_in(branch)
    if number is None:
        return None
    return repository.pulls.filter(number=number).exclude(updated_at=None).first()


def _update_pull_head(repository: Repository, pull: PullRequest) -> PullRequest:
    """Set a pull request's head from its newest run, since an older commit's job may upload last."""
    runs = pull.runs.newest_first()
    return store.record_pull(
        repository,
        pull.number,
        head_sha=runs.exclude(sha="").values_list("sha", flat=True).first() or "",
        head_branch=runs.exclude(branch="").values_list("branch", flat=True).first() or "",
    )
