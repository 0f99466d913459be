"""Turns stored jobs into the sites of `analysis.stats.jobs`."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, time
from functools import cached_property
from typing import NamedTuple

from django.db.models import OuterRef, Subquery

from analysis.stats.jobs import FOREVER, JobRun
from history.branch_commits import BranchCommit, load_branch_commits
from history.expressions import Among, Seconds
from history.models import Job, Repository, Run

# A pull request's job checks out its merge into the branch's tip of that moment.
_MERGED_INTO_TIP = ("pull_request", "merge_group")
_REVERT = re.compile(r"\W{0,3}(revert|back ?out|roll ?back)", re.IGNORECASE)


class _Pull(NamedTuple):
    pk: int
    number: int
    head_branch: str
    base_branch: str
    is_fork: bool
    merge_sha: str
    closed: float | None
    merged: float | None


class _Run(NamedTuple):
    key: str
    sha: str
    branch: str
    event: str
    is_tracked: bool
    is_fork: bool
    pull_id: int | None
    base_sha: str
    created: float


class _Job(NamedTuple):
    pk: int
    name: str
    variant_id: int
    tested_sha: str
    is_incident: bool
    attempt: int
    finished: float
    attempt_finished: float | None


class _Variant(NamedTuple):
    """At least one of its first two runs is not the run being judged."""

    is_matched: bool
    first_run: str
    first_finished: float
    second_finished: float | None


class JobRunLoader:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.by_job: dict[int, JobRun] = {}
        self.pruned: set[int] = set()  # jobs kept for their failures alone
        self._variants: dict[int, _Variant] = {}

    def load(self, job_ids: Collection[int]) -> list[JobRun]:
        """Jobs that were dismissed, or are gone, have none."""
        if missing := [pk for pk in job_ids if pk not in self.by_job]:
            self._add(missing)
        return [self.by_job[pk] for pk in job_ids if pk in self.by_job]

    def commit_time_of_fix(self, sha: str, branch: str) -> float | None:
        """A fix that hasn't reached this branch, as far as we know, has no position on it."""
        return self._commit_times.get((branch, sha)) if sha else None

    @cached_property
    def reverts(self) -> list[float]:
        commits = (commit for line in self.lines.values() for commit in line)
        return sorted(commit.commit_time for commit in commits if _REVERT.match(commit.title))

    @cached_property
    def lines(self) -> dict[str, list[BranchCommit]]:
        return load_branch_commits(self.repository)

    @cached_property
    def kept_since(self) -> datetime | None:
        """The passes of runs created earlier are gone."""
        day = self.repository.pruned_before
        return datetime.combine(day, time.min, UTC) if day else None

    def _add(self, job_ids: list[int]) -> None:
        rows = (
            Job.objects.counted()
            .filter(Among("pk", job_ids))
            .values_list(
                *("pk", "name", "variant", "tested_sha", "is_incident", "attempt__number"),
                *(Seconds("finished_at"), Seconds("attempt__finished_at")),
                *(f"attempt__run__{name}" for name in _Run._fields[:-1]),
                Seconds("attempt__run__created_at"),
            )
        )
        split = len(_Job._fields)
        jobs = [(_Job._make(row[:split]), _Run._make(row[split:])) for row in rows]
        self._add_variants({job.variant_id for job, _ in jobs} - self._variants.keys())
        horizon = self.kept_since.timestamp() if self.kept_since else -FOREVER
        self.by_job |= {job.pk: self._job(job, run) for job, run in jobs if job.variant_id in self._variants}
        self.pruned |= {job.pk for job, run in jobs if run.created < horizon}

    def _add_variants(self, variant_ids: set[int]) -> None:
        jobs = Job.objects.counted().filter(variant=OuterRef("pk")).order_by("finished_at")
        others = jobs.exclude(attempt__run__key=OuterRef("first_run"))
        rows = (
            self.repository.variants.filter(pk__in=variant_ids)
            .annotate(
                first_run=Subquery(jobs.values("attempt__run__key")[:1]),
                first_finished=Subquery(jobs.values_list(Seconds("finished_at"))[:1]),
                second_finished=Subquery(others.values_list(Seconds("finished_at"))[:1]),
            )
            .values_list("pk", *_Variant._fields)
        )
        self._variants |= {row[0]: _Variant._make(row[1:]) for row in rows}

    @cached_property
    def _commit_times(self) -> dict[tuple[str, str], float]:
        return {(branch, each.sha): each.commit_time for branch, line in self.lines.items() for each in line}

    @cached_property
    def _pulls(self) -> dict[int | None, _Pull]:
        rows = self.repository.pulls.values_list(
            *_Pull._fields[:-2], Seconds("closed_at"), Seconds("merged_at")
        )
        return {pull.pk: pull for pull in map(_Pull._make, rows)}

    @cached_property
    def _merges(self) -> dict[str, _Pull]:
        return {pull.merge_sha: pull for pull in self._pulls.values() if pull.merge_sha}

    @cached_property
    def _pulls_by_branch(self) -> dict[str, list[_Pull]]:
        found = defaultdict(list)
        for pull in sorted(self._pulls.values(), key=lambda pull: pull.number):
            if pull.head_branch and not pull.is_fork:
                found[pull.head_branch].append(pull)
        return found

    def _pull_of_push(self, run: _Run) -> _Pull | None:
        """A push is part of its branch's pull request, even one opened later. Names get reused."""
        pulls = self._pulls_by_branch.get(run.branch, [])
        return next((pull for pull in pulls if not pull.closed or pull.closed >= run.created), None)

    def _job(self, job: _Job, run: _Run) -> JobRun:
        if run.is_tracked:
            pull, branch = self._merges.get(run.sha), run.branch
            commit_time = self._commit_times.get((branch, run.sha))
            unnamed_change = f"commit {run.sha or run.key}"
        else:
            pull = self._pulls.get(run.pull_id)
            if not pull and run.event == "push" and not run.is_fork:
                pull = self._pull_of_push(run)
            branch = (pull and pull.base_branch) or self.repository.default_branch
            commit_time = self._commit_times.get((branch, run.base_sha))
            unnamed_change = f"branch {run.branch}"
        variant = self._variants[job.variant_id]
        until = max(job.finished, job.attempt_finished or job.finished)
        history_since = variant.second_finished if run.key == variant.first_run else variant.first_finished
        is_on_tip = run.event in _MERGED_INTO_TIP or run.branch == Run.UNNAMED_CHANGE
        return JobRun(
            id=job.pk,
            job_name=job.name,
            variant=job.variant_id,
            run=run.key,
            attempt=job.attempt,
            finished=job.finished,
            attempt_finished=until,
            sha=run.sha,
            branch=branch,
            commit_time=commit_time or run.created,
            is_tracked=run.is_tracked,
            change=f"pull {pull.number}" if pull else unnamed_change,
            pull=pull.number if pull else None,
            is_on_default=branch == self.repository.default_branch,
            head_branch=pull.head_branch if pull and not (run.is_tracked or pull.is_fork) else "",
            tested_sha=job.tested_sha,
            knows_base=run.is_tracked or commit_time is not None or is_on_tip,
            is_fork=not run.is_tracked and (run.is_fork or bool(pull and pull.is_fork)),
            merged=(pull and pull.merged) or FOREVER,
            is_matched=variant.is_matched,
            is_incident=job.is_incident,
            has_history=history_since is not None and history_since <= until,
        )
