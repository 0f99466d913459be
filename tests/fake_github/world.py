"""What the fake holds. Each repository has a clock of its own, `now`, which every event moves on."""

import hashlib
import itertools
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

_ids = itertools.count(91_000_000_000)  # far past 32 bits, as GitHub's are


def new_id():
    return next(_ids)


def real_now():
    return datetime.now(UTC).replace(microsecond=0)


@dataclass
class Commit:
    sha: str
    parents: list
    at: datetime
    title: str
    files: dict  # that it changed from its first parent; see `diffs.py`


@dataclass
class Artifact:
    id: int
    name: str
    content: bytes
    created: datetime | None
    is_expired: bool = False
    size: int | None = None  # as listed, if not the content's


@dataclass
class Attempt:
    number: int
    started: datetime
    jobs: list = field(default_factory=list)
    outcome: str | None = None  # a conclusion that its jobs don't give, such as "action_required"

    @property
    def conclusion(self):
        ends = {job.conclusion for job in self.jobs}
        if "timed_out" in ends:
            ends.add("failure")
        return self.outcome or next(end for end in (None, "failure", "cancelled", "success") if end in ends)

    @property
    def updated(self):
        ends = (job.started + timedelta(seconds=job.seconds) for job in self.jobs if job.conclusion)
        return max([self.started, *ends])


@dataclass
class Run:
    repository: "Repository"
    sha: str
    branch: str
    event: str
    workflow: str
    created: datetime
    pull: "Pull | None" = None
    base_sha: str = ""  # of the merge commit that it tests
    required_from: str = ""  # where its workflow is, if elsewhere: "acme/policies" or "acme/policies@main"
    id: int = field(default_factory=new_id)
    attempts: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)

    def rerun(self, *jobs, everything=False):
        """A new attempt. The other jobs are copied into it; re-running `everything` deletes artifacts."""
        names = {job.name for job in jobs}
        kept = [] if everything else [job for job in self.attempts[-1].jobs if job.name not in names]
        if everything:
            self.artifacts.clear()
        self.start(jobs, [replace(job, id=new_id(), is_copy=True, log=404) for job in kept])
        return self

    def start(self, jobs, copies=(), outcome=None):
        self.repository.now += timedelta(minutes=2)
        self.attempts.append(Attempt(len(self.attempts) + 1, self.repository.now, list(copies), outcome))
        self.finish(*jobs)

    def finish(self, *jobs):
        """Put these jobs in the latest attempt, each in place of a running one of its name."""
        attempt = self.attempts[-1]
        for spec in jobs:
            running = [each for each in attempt.jobs if each.name == spec.name and not each.conclusion]
            started = attempt.started + timedelta(seconds=spec.starts_after)
            job = replace(spec, id=running[0].id if running else new_id(), started=started, artifact_ids=[])
            attempt.jobs = [each for each in attempt.jobs if each.id != job.id] + [job]
            for name, content in job.artifacts.items() if job.conclusion else ():
                job.artifact_ids.append(new_id())
                made = started + timedelta(seconds=job.seconds - 1)
                self.artifacts.append(Artifact(job.artifact_ids[-1], name, content, made))
        self.repository.now = max(self.repository.now, attempt.updated)
        return self


@dataclass
class Pull:
    repository: "Repository"
    number: int
    branch: str
    base: str
    fork: str  # its owner; empty for a branch of the repository itself
    opened: datetime
    updated: datetime
    sha: str = ""
    closed: datetime | None = None
    merge_sha: str = ""
    merged_files: dict = field(default_factory=dict)
    is_fork_deleted: bool = False
    comments: list = field(default_factory=list)  # as GitHub lists them
    timeline: list = field(default_factory=list)  # of (event, time, actor)
    queue_sha: str = ""  # of the last commit that the merge queue made for it
    queue_branch: str = ""

    def push(self, *jobs, files=(), **options):
        """A new head, and its run."""
        parent = self.sha or self.repository.branches[self.base]
        self.sha = self.repository.commit(self._ref, parent=parent, files=files)
        self.updated = self.repository.now
        return self.run(*jobs, **options)

    def run(self, *jobs, event="pull_request", **options):
        """Another run of its head, as of a second workflow."""
        run = self.repository.run(*jobs, sha=self.sha, branch=self.branch, event=event, pull=self, **options)
        run.base_sha = self.repository.branches[self.base] if event == "pull_request" else ""
        return run

    def scan(self, *jobs):
        """A run of CodeQL's default setup, which names the pull request only in its branch."""
        ref = f"refs/pull/{self.number}/head"
        return self.repository.run(*jobs, sha=self.sha, branch=ref, event="dynamic", workflow="codeql")

    def enqueue(self, *jobs, behind=None):
        """Add it to the merge queue. With jobs, the queue tests a commit for it; returns that run."""
        self._log("added_to_merge_queue", "author")
        return self.build_queue_commit(*jobs, behind=behind) if jobs else None

    def build_queue_commit(self, *jobs, behind=None):
        """What the queue also does when an entry ahead of this one leaves."""
        base = behind.queue_sha if behind else self.repository.branches[self.base]
        self.queue_branch = f"gh-readonly-queue/{self.base}/pr-{self.number}-{base}"
        self.queue_sha = self.repository.commit(self.queue_branch, parent=base, files=self.files)
        return self.queue_run(*jobs)

    def queue_run(self, *jobs, event="merge_group", **options):
        """Another run of its queue commit."""
        return self.repository.run(
            *jobs, sha=self.queue_sha, branch=self.queue_branch, event=event, **options
        )

    def dequeue(self, by="github-merge-queue[bot]"):
        """The timeline gives no reason, and has the same event when the queue merges it."""
        self._log("removed_from_merge_queue", by)

    def _log(self, event, actor):
        self.repository.now += timedelta(seconds=1)
        self.timeline.append((event, self.repository.now, actor))

    def retarget(self, base):
        self.repository.now += timedelta(seconds=1)
        self.base, self.updated = base, self.repository.now

    def close(self):
        self.repository.now += timedelta(minutes=2)
        self.closed = self.updated = self.repository.now

    def merge(self):
        self.merged_files = files = self.files
        self.merge_sha = self.repository.commit(
            self.base, f"Merge #{self.number}", also=self.sha, files=files
        )
        self._log("merged", "author")
        self.closed = self.updated = self.repository.now

    @property
    def files(self):
        """What its present head changes."""
        return self.merged_files or self.repository.files_between(
            self.repository.branches[self.base], self.sha
        )

    @property
    def _ref(self):
        return f"{self.fork}:{self.branch}" if self.fork else self.branch


class Repository:
    def __init__(self, full_name, days_ago=2):
        self.id, self.full_name, self.former_names = new_id(), full_name, []
        self.default_branch, self.is_archived, self.is_hidden = "main", False, False
        self.now = real_now() - timedelta(days=days_ago)
        self.commits, self.branches, self.files = {}, {}, {}
        self.pulls, self.runs, self.check_runs, self.issues = [], [], [], []
        self.issue_comments = {}  # by the issue's number
        self.commit(title="Begin")

    def catch_up(self, minutes_ago=30):
        """Move its clock to nearly the present."""
        self.now = max(self.now, real_now() - timedelta(minutes=minutes_ago))

    def rename(self, full_name):
        self.former_names.append(self.full_name)
        self.full_name = full_name

    def commit(self, branch=None, title="Change", parent=None, also=None, files=()):
        branch = branch or self.default_branch
        self.now += timedelta(seconds=1)
        sha = hashlib.sha1(str(new_id()).encode()).hexdigest()
        first = parent or self.branches.get(branch) or self.branches.get(self.default_branch)
        parents = [parent for parent in (first, also) if parent]
        self.commits[sha] = Commit(sha, parents, self.now, title, dict(files))
        self.branches[branch] = sha
        return sha

    def push(self, *jobs, branch=None, files=(), **options):
        """A commit, and its run."""
        self.commit(branch, files=files)
        return self.run(*jobs, branch=branch, **options)

    def run(self, *jobs, sha=None, branch=None, event="push", workflow="ci.yml", outcome=None, **fields):
        branch = branch or self.default_branch
        run = Run(self, sha or self.branches[branch], branch, event, workflow, self.now, **fields)
        run.start(jobs, outcome=outcome)
        run.created = run.attempts[0].started
        self.runs.append(run)
        return run

    def open_pull(self, branch=None, *, fork="", base=None):
        number = len(self.pulls) + len(self.issues) + 1
        branch, base = branch or f"change-{number}", base or self.default_branch
        self.now += timedelta(seconds=1)
        pull = Pull(self, number, branch, base, fork, self.now, self.now)
        pull.sha = self.branches.get(pull._ref, self.branches[base])
        self.pulls.append(pull)
        return pull

    def files_between(self, base, head):
        """What the commits changed that `head` has and `base` lacks."""
        in_base = {commit.sha for commit in self.ancestors(base)}
        files = {}
        for commit in reversed(self.ancestors(head)):
            if commit.sha not in in_base:
                files |= commit.files
        return files

    def ancestors(self, sha):
        """It and all under it, side branches included, the newest first."""
        found, waiting = {}, [sha]
        while waiting:
            if (commit := self.commits[waiting.pop()]).sha not in found:
                found[commit.sha] = commit
                waiting += commit.parents
        return sorted(found.values(), key=lambda commit: commit.at, reverse=True)
