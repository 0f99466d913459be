"""Stores diffs, and has the failures that they concern judged again."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Min

from analysis.diffs import ChangedFile, Diff
from analysis.diffs.edited_tests import EditToTest, list_edits
from analysis.diffs.packing import pack_files
from history import bulk
from history.models import PendingUpdate, Repository, Run, StoredDiff, TestEdit
from history.store.branches import note_runs_moved
from history.store.rows import lock_repository


class CommitDiffFacts(NamedTuple):
    sha: str
    base_sha: str  # the first parent, or the branch's tip before the push
    diff: Diff


@transaction.atomic
def record_run_diff(run: Run, diff: Diff, base_sha: str = "", own_paths: list[str] | None = None) -> None:
    """Store what a run's change touched. The other runs of that change and commit share it."""
    repository = run.repository
    lock_repository(repository.pk)
    row = _new_row(repository, run.sha, base_sha, diff)
    row.run = run
    row.own_paths = own_paths
    if not _save_if_better(row, StoredDiff.objects.filter(run=run).first()) or diff.is_unknown:
        return
    _index_test_edits(row, diff)
    since = run.created_at
    if run.sha:
        since = repository.runs.filter(sha=run.sha).aggregate(first=Min("created_at"))["first"]
    PendingUpdate.objects.create(repository=repository, run=run, since=since)


@transaction.atomic
def record_commit_diffs(repository: Repository, commits: list[CommitDiffFacts]) -> None:
    """Store what commits of tracked branches touched."""
    lock_repository(repository.pk)
    for batch in bulk.batches(commits):
        shas = [commit.sha for commit in batch]
        stored = {row.sha: row for row in repository.diffs.of_commits().filter(sha__in=shas)}
        parents = dict(repository.commits.filter(sha__in=shas).values_list("sha", "parent_sha"))
        changed = []
        for commit in batch:
            row = _new_row(repository, *commit)
            if _save_if_better(row, stored.get(commit.sha), parents.get(commit.sha)):
                stored[commit.sha] = row
                _index_test_edits(row, commit.diff)
                if not commit.diff.is_unknown:
                    changed.append(commit)
        if changed:
            _note_commits_changed(repository, changed)


def _new_row(repository: Repository, sha: str, base_sha: str, diff: Diff) -> StoredDiff:
    renamed = [file for file in diff.files if file.renames or file.path != file.old_path]
    return StoredDiff(
        repository=repository,
        sha=sha,
        base_sha=base_sha,
        is_complete=diff.is_complete,
        file_names=_joined_names(diff.files),
        renamed_files=_joined_names(renamed) if renamed else "",
        packed_files=pack_files(diff.files),
    )


def _joined_names(files: Iterable[ChangedFile]) -> str:
    names: set[str] = set()
    for file in files:
        names.update(path.rpartition("/")[2] for path in (file.path, file.old_path))
    return "".join(f"/{name}" for name in sorted(names)) + "/"


def _save_if_better(row: StoredDiff, stored: StoredDiff | None, parent_sha: str | None = None) -> bool:
    """Save the row in place of the stored one, unless that says the same or more. True if it was saved."""
    if stored:
        is_same = (row.base_sha, row.is_complete) == (stored.base_sha, stored.is_complete)
        if is_same and row.packed_files == bytes(stored.packed_files):
            return False
        if _worth(row, parent_sha) < _worth(stored, parent_sha):
            return False
        stored.delete()
    row.save()
    return True


def _index_test_edits(row: StoredDiff, diff: Diff) -> None:
    edits = [(edit.happening.value, edit.path, edit.subject) for edit in list_edits(diff)]
    bulk.insert(TestEdit, edits, EditToTest._fields, repository_id=row.repository_id, diff_id=row.pk)


def _worth(row: StoredDiff, parent_sha: str | None) -> tuple[bool, bool, bool]:
    """A commit's own diff is worth more than that of the whole push which it ended."""
    is_known = row.is_complete or row.file_names != "/"
    return is_known, row.base_sha == parent_sha, row.is_complete


def _note_commits_changed(repository: Repository, commits: list[CommitDiffFacts]) -> None:
    shas = [commit.sha for commit in commits]
    runs = repository.runs.filter(sha__in=shas, is_tracked=True)
    first_run = runs.aggregate(first=Min("created_at"))["first"]
    first_commit = repository.commits.filter(sha__in=shas).aggregate(first=Min("landed_at"))["first"]
    times = [time for time in (first_run, first_commit) if time]
    if times:
        PendingUpdate.objects.create(repository=repository, since=min(times))
    note_runs_moved(runs)
