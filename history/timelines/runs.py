"""Works out which code each run tested: its branch, its place on that branch, and its change."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from analysis.stats.jobs import FOREVER
from history import bulk
from history.expressions import Among, Seconds
from history.models import Attempt, PullRequest, Repository, Run

# A pull request's job checks out its merge into the branch's tip of that moment.
_MERGED_INTO_TIP = ("pull_request", "merge_group")
# Over so short a time, all repositories together have few attempts.
FEW_ATTEMPTS_WITHIN = timedelta(days=3)


class _RunRow(NamedTuple):
    pk: int
    key: str
    sha: str
    branch: str
    event: str
    is_tracked: bool
    is_fork: bool
    pull_id: int | None
    base_sha: str
    created: float


class PullRow(NamedTuple):
    pk: int
    number: int
    head_branch: str
    base_branch: str
    is_fork: bool
    merge_sha: str
    closed: float | None
    merged: float | None


@dataclass(slots=True)
class RunInfo:
    """What the jobs of one run have in common. `analysis.stats.jobs.JobRun` explains most fields."""

    key: str
    created: float
    sha: str
    own_branch: str  # as the run names it
    pull: PullRow | None
    branch: str
    commit_time: float
    is_tracked: bool
    change: str
    head_branch: str
    knows_base: bool
    is_fork: bool
    merged: float


class RunLoader:
    """Reads only the commits and pull requests that the runs asked for refer to."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.by_id: dict[int, RunInfo] = {}
        self._commit_times: dict[tuple[str, str], float | None] = {}  # by branch and SHA

    def load(self, run_ids: Iterable[int]) -> None:
        """Add these runs to `by_id`."""
        missing = set(run_ids).difference(self.by_id)
        if not missing:
            return
        rows = Run.objects.filter(Among("pk", missing)).values_list(
            *_RunRow._fields[:-1], Seconds("created_at")
        )
        runs = [_RunRow._make(row) for row in rows]
        pull_of = self._find_pulls(runs)
        commit_of = {run.pk: self._commit_under(run, pull_of.get(run.pk)) for run in runs}
        self._load_commit_times(commit_of.values())
        for run in runs:
            self.by_id[run.pk] = self._describe(run, pull_of.get(run.pk), commit_of[run.pk])

    def commit_time(self, branch: str, sha: str) -> float | None:
        """Return when a commit landed on a branch. None if, as far as we know, it hasn't."""
        if (branch, sha) not in self._commit_times:
            self._load_commit_times([(branch, sha)])
        return self._commit_times[branch, sha]

    def commit_times(self, branch: str, shas: list[str]) -> dict[str, float]:
        """Like `commit_time`, for many commits. Those that haven't landed are left out."""
        self._load_commit_times((branch, sha) for sha in shas)
        times = {}
        for sha in shas:
            commit_time = self._commit_times[branch, sha]
            if commit_time is not None:
                times[sha] = commit_time
        return times

    @cached_property
    def reverts(self) -> list[float]:
        """The commit times of the commits that undo another, rising."""
        reverts = self.repository.commits.filter(is_revert=True)
        return sorted(reverts.values_list(Seconds("landed_at"), flat=True))

    def may_share_change(self, run_id: int) -> Q:
        """Return a filter on attempts that keeps at least those of this run's change."""
        run = self.by_id[run_id]
        shas = {run.sha}
        branches = set()
        matches = Q(run=run_id)
        if run.pull:
            matches |= Q(run__pull=run.pull.pk)
            shas.add(run.pull.merge_sha)
            if not run.pull.is_fork and run.pull.head_branch:
                branches.add(run.pull.head_branch)
        elif not run.is_tracked:
            branches.add(run.own_branch)
        return matches | Q(run__sha__in=shas - {""}) | Q(run__branch__in=branches)

    def _find_pulls(self, runs: list[_RunRow]) -> dict[int, PullRow]:
        """Return, by run, the pull request that it tested, or whose merge it tested."""
        pull_ids = set()
        tracked_shas = set()
        pushed_branches = set()
        for run in runs:
            if run.is_tracked:
                tracked_shas.add(run.sha)
            elif run.pull_id:
                pull_ids.add(run.pull_id)
            elif _is_own_push(run):
                pushed_branches.add(run.branch)
        by_id = {pull.pk: pull for pull in self._pulls_with("pk", pull_ids)}
        by_merge = {pull.merge_sha: pull for pull in self._pulls_with("merge_sha", tracked_shas - {""})}
        by_branch = defaultdict(list)
        for pull in self._pulls_with("head_branch", pushed_branches - {""}):
            if not pull.is_fork:
                by_branch[pull.head_branch].append(pull)

        pull_of = {}
        for run in runs:
            found = None
            if run.is_tracked:
                found = by_merge.get(run.sha)
            elif run.pull_id:
                found = by_id.get(run.pull_id)
            elif _is_own_push(run):
                found = _pull_of_push(run, by_branch[run.branch])
            if found:
                pull_of[run.pk] = found
        return pull_of

    def _pulls_with(self, field: str, values: Collection[int | str]) -> list[PullRow]:
        """Return the pull requests that have one of these values in a field, by number."""
        pulls: list[PullRow] = []
        for batch in bulk.batches(values):
            matching = PullRequest.objects.filter(**{f"{field}__in": batch})
            if field != "pk":  # with both, SQLite would read all the repository's
                matching = matching.filter(repository=self.repository)
            rows = matching.values_list(*PullRow._fields[:-2], Seconds("closed_at"), Seconds("merged_at"))
            pulls += map(PullRow._make, rows)
        return sorted(pulls, key=lambda pull: pull.number)

    def _commit_under(self, run: _RunRow, pull: PullRow | None) -> tuple[str, str]:
        """Return the branch and SHA of the run's own commit, or of its change's base."""
        if run.is_tracked:
            return run.branch, run.sha
        if pull and pull.base_branch:
            return pull.base_branch, run.base_sha
        return self.repository.default_branch, run.base_sha

    def _load_commit_times(self, commits: Iterable[tuple[str, str]]) -> None:
        shas_by_branch = defaultdict(set)
        for branch, sha in commits:
            if (branch, sha) not in self._commit_times:
                self._commit_times[branch, sha] = None
                if sha:
                    shas_by_branch[branch].add(sha)
        for branch, shas in shas_by_branch.items():
            for batch in bulk.batches(shas):
                for sha, commit_time in self._read_commit_times(branch, batch).items():
                    self._commit_times[branch, sha] = commit_time

    def _read_commit_times(self, branch: str, shas: list[str]) -> dict[str, float]:
        commits = self.repository.commits.filter(branch=branch, sha__in=shas)
        times = dict(commits.values_list("sha", Seconds("landed_at")))
        # A commit that GitHub hasn't told us of, as in an import, stands where its first run does.
        untold = set(shas) - times.keys()
        runs = self.repository.runs.filter(sha__in=untold, branch=branch, is_tracked=True)
        for sha, created in runs.values_list("sha", Seconds("created_at")):
            times[sha] = min(created, times.get(sha, FOREVER))
        return times

    def _describe(self, run: _RunRow, pull: PullRow | None, commit: tuple[str, str]) -> RunInfo:
        commit_time = self._commit_times[commit]
        is_on_tip = run.event in _MERGED_INTO_TIP or run.branch == Run.UNNAMED_CHANGE
        info = RunInfo(
            key=run.key,
            created=run.created,
            sha=run.sha,
            own_branch=run.branch,
            pull=pull,
            branch=commit[0],
            commit_time=commit_time or run.created,
            is_tracked=run.is_tracked,
            change=f"commit {run.sha or run.key}" if run.is_tracked else f"branch {run.branch}",
            head_branch="",
            knows_base=run.is_tracked or commit_time is not None or is_on_tip,
            is_fork=run.is_fork and not run.is_tracked,
            merged=FOREVER,
        )
        if pull:
            info.change = f"pull {pull.number}"
            info.merged = pull.merged or FOREVER
        if pull and not run.is_tracked:
            if pull.is_fork:
                info.is_fork = True
            else:
                info.head_branch = pull.head_branch
        return info


def attempts_finished_since(repository: Repository, since: datetime) -> QuerySet[Attempt]:
    """Return the repository's attempts that finished at this time or later."""
    attempts = Attempt.objects.filter(finished_at__gte=since)
    if timezone.now() - since > FEW_ATTEMPTS_WITHIN:
        return attempts.filter(run__repository=repository)
    # SQLite would read all the repository's runs. Adding 0 makes it use the index of times instead.
    return attempts.alias(owner=F("run__repository_id") + 0).filter(owner=repository.pk)


def _is_own_push(run: _RunRow) -> bool:
    return run.event == "push" and not run.is_fork


def _pull_of_push(run: _RunRow, pulls_of_its_branch: list[PullRow]) -> PullRow | None:
    """A push is part of its branch's pull request, even one opened later. Branch names get reused."""
    for pull in pulls_of_its_branch:
        if not pull.closed or pull.closed >= run.created:
            return pull
    return None
