"""Turns stored jobs into the sites of `analysis.stats.timeline`."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from typing import Any

from analysis.stats.timeline import FOREVER, Site
from history.lines import load_lines
from history.models import Job, Repository

# A pull request's job checks out its merge into the branch's tip of that moment.
_MERGED_INTO_TIP = ("pull_request", "merge_group")
_REVERT = re.compile(r"\W{0,3}(revert|back ?out|roll ?back)", re.IGNORECASE)


class Sites:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.by_job: dict[int, Site] = {}
        self.pruned: set[int] = set()  # jobs kept for their failures alone
        self.finished_well: set[int] = set()  # every step ran and passed

    def load(self, variants: Collection[int]) -> list[Any]:
        """Add the jobs of these variants, and return the rows of those whose passes we still have."""
        rows = (
            Job.objects.filter(variant__in=variants)
            .exclude(stop=Job.Stop.DISMISSED)
            .order_by("finished_at")
            .values_list(
                *("pk", "name", "variant_id", "finished_at", "tested_sha", "conclusion"),
                *("roster_id", "coverage", "is_incident", "is_red", "variant__is_matched"),
                *("attempt__number", "attempt__finished_at"),
                *("attempt__run__key", "attempt__run__sha", "attempt__run__branch", "attempt__run__event"),
                *("attempt__run__is_tracked", "attempt__run__is_fork", "attempt__run__pull_id"),
                *("attempt__run__base_sha", "attempt__run__created_at"),
                named=True,
            )
        )
        kept, horizon = [], self.repository.pruned_before
        jobs = list(rows)
        first_runs = _first_two_runs(jobs)
        for job in jobs:
            history = (at for run, at in first_runs[job.variant_id].items() if run != job.attempt__run__key)
            self.by_job[job.pk] = self._site(job, next(history, FOREVER))
            if horizon and job.attempt__run__created_at.date() < horizon:
                self.pruned.add(job.pk)
                continue
            kept.append(job)
            if not job.is_red and (job.conclusion == "success" or job.roster_id or job.coverage):
                self.finished_well.add(job.pk)
        return kept

    def position_of_fix(self, sha: str, branch: str) -> float | None:
        """A fix that hasn't reached this branch, as far as we know, has no position on it."""
        return self._positions.get((branch, sha)) if sha else None

    @cached_property
    def reverts(self) -> list[float]:
        commits = (commit for line in self.lines.values() for commit in line)
        return sorted(commit.at.timestamp() for commit in commits if _REVERT.match(commit.title))

    @cached_property
    def lines(self) -> dict[str, list[Any]]:
        return load_lines(self.repository)

    @cached_property
    def _positions(self) -> dict[tuple[str, str], float]:
        return {
            (branch, each.sha): each.at.timestamp() for branch, line in self.lines.items() for each in line
        }

    @cached_property
    def _pulls(self) -> dict[int, Any]:
        fields = (
            "pk",
            "number",
            "head_branch",
            "base_branch",
            "is_fork",
            "closed_at",
            "merged_at",
            "merge_sha",
        )
        return {pull.pk: pull for pull in self.repository.pulls.values_list(*fields, named=True)}

    @cached_property
    def _merges(self) -> dict[str, Any]:
        return {pull.merge_sha: pull for pull in self._pulls.values() if pull.merge_sha}

    @cached_property
    def _pulls_by_branch(self) -> dict[str, list[Any]]:
        found = defaultdict(list)
        for pull in sorted(self._pulls.values(), key=lambda pull: pull.number):
            if pull.head_branch and not pull.is_fork:
                found[pull.head_branch].append(pull)
        return found

    def _pull_of_push(self, branch: str, at: datetime) -> Any:
        """A push is part of its branch's pull request, even one opened later. Names get reused."""
        pulls = self._pulls_by_branch.get(branch, [])
        return next((pull for pull in pulls if not pull.closed_at or pull.closed_at >= at), None)

    def _site(self, job: Any, history_since: float) -> Site:
        sha, is_tracked = job.attempt__run__sha, job.attempt__run__is_tracked
        if is_tracked:
            pull, branch = self._merges.get(sha), job.attempt__run__branch
            position = self._positions.get((branch, sha))
            unnamed_change = f"commit {sha or job.attempt__run__key}"
        else:
            pull = self._pulls.get(job.attempt__run__pull_id)
            if not pull and job.attempt__run__event == "push" and not job.attempt__run__is_fork:
                pull = self._pull_of_push(job.attempt__run__branch, job.attempt__run__created_at)
            branch = (pull and pull.base_branch) or self.repository.default_branch
            position = self._positions.get((branch, job.attempt__run__base_sha))
            unnamed_change = f"branch {job.attempt__run__branch}"
        finished = job.finished_at.timestamp()
        until = max(finished, (job.attempt__finished_at or job.finished_at).timestamp())
        return Site(
            job=job.pk,
            job_name=job.name,
            variant=job.variant_id,
            run=job.attempt__run__key,
            attempt=job.attempt__number,
            finished=finished,
            attempt_finished=until,
            sha=sha,
            branch=branch,
            position=position or job.attempt__run__created_at.timestamp(),
            is_tracked=is_tracked,
            change=f"pull {pull.number}" if pull else unnamed_change,
            pull=pull.number if pull else None,
            is_on_default=branch == self.repository.default_branch,
            head_branch=pull.head_branch if pull and not (is_tracked or pull.is_fork) else "",
            tested_sha=job.tested_sha,
            knows_base=is_tracked or position is not None or job.attempt__run__event in _MERGED_INTO_TIP,
            is_fork=not is_tracked and (job.attempt__run__is_fork or bool(pull and pull.is_fork)),
            merged=pull.merged_at.timestamp() if pull and pull.merged_at else FOREVER,
            is_matched=job.variant__is_matched,
            is_incident=job.is_incident,
            has_history=history_since <= until,
        )


def _first_two_runs(jobs: list[Any]) -> dict[int, dict[str, float]]:
    """By variant, when its first two runs finished: at least one of them is not the run being judged."""
    firsts: dict[int, dict[str, float]] = {}
    for job in jobs:
        runs = firsts.setdefault(job.variant_id, {})
        if len(runs) < 2:
            runs.setdefault(job.attempt__run__key, job.finished_at.timestamp())
    return firsts
