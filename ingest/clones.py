"""What `import --git` takes from a clone: the order of a tracked branch's commits, and diffs."""

from collections import defaultdict

from analysis.wording import count
from history import bulk, store
from history.models import Repository, Run
from history.store import CommitDiffFacts, CommitFacts
from ingest.git import Clone
from ingest.github.payloads import clean_text

DIFFS_AT_ONCE = 100  # in one transaction, so that other writers never wait long


def read_clone(repository: Repository, clone: Clone, commits: set[str], base: str = "") -> list[str]:
    """Store what the clone tells of the runs of these commits. Return a sentence for each thing it doesn't.

    `base` is what a change is compared with, if not the branch that it aims at.
    """
    notes = []
    full_shas = clone.resolve(commits)
    missing = sorted(commits - full_shas.keys())
    if missing:
        notes.append(
            f"The clone lacks {count(len(missing), 'commit')}, such as {missing[0][:7]}, "
            "so we don't know what changed there."
        )

    tracked_shas = defaultdict(set)
    for run in _runs_of(repository, full_shas):
        if run.is_tracked:
            tracked_shas[run.branch].add(run.sha)
        elif not _read_change(clone, run, base):
            notes.append(
                f"The clone doesn't show where {run.sha[:7]} left its base branch, so we don't know what it "
                "changed. Fetch that branch in full, or name the commit that it started from with --base."
            )
    for branch, shas in tracked_shas.items():
        _read_branch(repository, clone, branch, shas)
    return notes


def _runs_of(repository: Repository, full_shas: dict[str, str]) -> list[Run]:
    """Return the runs of these commits, with any abbreviated SHA written in full."""
    runs = []
    for shas in bulk.batches({*full_shas, *full_shas.values()}):
        for run in repository.runs.filter(sha__in=shas):
            sha = full_shas.get(run.sha, run.sha)
            if sha != run.sha:
                run = store.record_run(repository, run.key, created_at=run.created_at, sha=sha)
            runs.append(run)
    return runs


def _read_change(clone: Clone, run: Run, base: str) -> bool:
    """Store the diff of a run's change. False if the clone doesn't have its merge base."""
    base_tips = _base_tips(clone, run, base)
    merge_base = clone.merge_base(run.sha, base_tips) if base_tips else ""
    if merge_base in ("", run.sha):  # once a branch is merged, its own commit is the answer
        return False
    for _, diff in clone.diffs({run.sha: merge_base}):
        store.record_run_diff(run, diff, merge_base)
    if not run.pull:  # a pull request's job may have tested its merge with a later commit
        store.record_run(run.repository, run.key, created_at=run.created_at, base_sha=merge_base)
    return True


def _base_tips(clone: Clone, run: Run, base: str) -> list[str]:
    """Return the tips of the change's base branch. Either the local or the remote one may be behind."""
    if base:
        names = [base]
    elif run.base_branch == run.repository.default_branch:
        names = [run.base_branch, "origin/HEAD", "master"]  # the first may be only our guess
    else:
        names = [run.base_branch]
    for name in names:
        tips = clone.resolve([name, f"origin/{name}"])
        if tips:
            return list(tips.values())
    return []


def _read_branch(repository: Repository, clone: Clone, branch: str, shas: set[str]) -> None:
    """Store the commits from the newest of these back to the oldest that has a run, with their diffs."""
    tested = set(repository.runs.filter(branch=branch, is_tracked=True).values_list("sha", flat=True))
    commits = clone.first_parent_history(shas)
    while commits and commits[-1].sha not in tested:
        commits.pop()
    if not commits:
        return
    store.record_commits(repository, branch, commits[0].sha, map(_cleaned, commits))

    known = set(repository.diffs.of_commits().filter(is_complete=True).values_list("sha", "base_sha"))
    parents = {}
    for commit in commits:
        # The first commit of a history, or of a shallow clone, has nothing to be compared with.
        if commit.parent_sha and (commit.sha, commit.parent_sha) not in known:
            parents[commit.sha] = commit.parent_sha
    for batch in bulk.batches(clone.diffs(parents), DIFFS_AT_ONCE):
        store.record_commit_diffs(
            repository, [CommitDiffFacts(sha, parents[sha], diff) for sha, diff in batch]
        )


def _cleaned(commit: CommitFacts) -> CommitFacts:
    return commit._replace(title=clean_text(commit.title), author=clean_text(commit.author))
