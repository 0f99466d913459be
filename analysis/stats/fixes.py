"""Whether a fix that a person named has held. Verdicts, states, the pages and the news all ask here.

One unmerged change that flakes in the old way proves nothing. It may lack the fix, or undo it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from analysis.stats.evidence import Evidence
from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.modes import FailureModes
from analysis.stats.tries import FailedTry

# One unmerged change may have brought a flake itself; two that share it hardly did.
CHANGES_TO_TRUST = 2


@dataclass(frozen=True)
class FixCheck:
    """The flakes on code that seems to have their fix, oldest first within each failure mode."""

    disproving: list[Evidence] = field(default_factory=list)  # together they show that it didn't hold
    inconclusive: list[Evidence] = field(default_factory=list)  # the fix stands in spite of these


def check_fix(evidence: Sequence[Evidence], modes: FailureModes, until: float = FOREVER) -> FixCheck:
    """Weigh the evidence from after a fix, by the merges that had happened at `until`."""
    after_fix = defaultdict(list)
    for proven in evidence:
        if is_after_its_fix(proven.failure):
            after_fix[modes.mode_of(proven.failure, until)].append(proven)
    check = FixCheck()
    if not after_fix:
        return check

    branches_before_fix = defaultdict(set)
    for proven in evidence:
        if not is_after_its_fix(proven.failure):
            branches_before_fix[modes.mode_of(proven.failure, until)].add(proven.failure.job.branch)
    for mode, flakes in after_fix.items():
        flakes.sort(key=attrgetter("at"))
        jobs = [proven.failure.job for proven in flakes]
        if _show_that_it_is_back(jobs, branches_before_fix[mode], until):
            check.disproving.extend(flakes)
        elif branches_before_fix[mode]:  # otherwise it is a new flake, which the fix was never about
            check.inconclusive.extend(flakes)
    return check


def is_after_its_fix(failure: FailedTry) -> bool:
    return failure.info.fixed_at is not None and failure.job.commit_time >= failure.info.fixed_at


def _show_that_it_is_back(jobs: list[JobRun], earlier_branches: set[str], until: float) -> bool:
    """True if one of these jobs ran the fix in code that has landed, or several unmerged changes did."""
    unmerged_changes = set()
    for job in jobs:
        if not job.is_tracked and not job.knows_base:
            continue  # only the time of its run suggests that it has the fix
        is_merged = job.merged < FOREVER and job.merged <= until
        is_upstream = job.is_on_default or job.branch in earlier_branches
        if is_upstream and (job.is_tracked or is_merged):
            return True
        if not job.is_fork:
            unmerged_changes.add(unmerged_work_of(job))
    return len(unmerged_changes) >= CHANGES_TO_TRUST


def unmerged_work_of(job: JobRun) -> str:
    """Name the change that a job tested. A branch that pull requests target may itself be one change."""
    if job.is_tracked:
        return job.branch
    return job.head_branch or job.change
