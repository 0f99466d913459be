"""Where a failure came from: suspect commits, and a rise in rate."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from analysis.stats.jobs import FOREVER, JobRun
from analysis.stats.observations import Observation, Observations
from analysis.stats.onset import CERTAINTY, Onset, find_onset
from analysis.stats.passes import Passes, branch_number
from analysis.stats.rates import Rate
from analysis.stats.rise import FLAKES_FOR_A_RISE, find_rate_step
from analysis.wording import count, percent
from history.branch_commits import BranchCommit, load_commits_between
from history.models import Job, Repository
from history.timelines.loader import TimelineLoader

# How far we look back from the first failure. A 1% flake hides for up to about 500 runs.
LOOK_BACK_RUNS = 2000
# A merge commit's time may be that of its first run, which is later than the merge.
MERGE_MARGIN_SECONDS = 24 * 3600
JOBS_SEARCHED = 500  # for the commit before the one that added a test
# Where we look back only so far, fewer jobs without the test may just have left it out.
LEAST_JOBS_WITHOUT_TEST = 100


@dataclass(frozen=True)
class Suspects:
    branch: str
    commits: tuple[BranchCommit, ...]  # in first-parent order, oldest first
    compare_url: str  # empty without a range of commits, or without GitHub
    sentence: str
    # It may have begun before our oldest run. Then the only commit, if any, is a pull request's merge.
    is_older_than_history: bool = False
    merge_sha: str = ""  # the one among them whose pull request showed it first, if any
    first_job_id: int = 0  # in which it first failed
    base: str = ""  # git's name for the last commit before them all; empty if it is older than our history


@dataclass(frozen=True)
class Rise:
    at: datetime
    before: Rate
    since: Rate

    @property
    def sentence(self) -> str:
        before = percent(self.before.value)
        since = percent(self.since.value)
        return f"{before} until {self.at.day} {self.at:%B %Y}, {since} since."


def find_rise(observations: Observations) -> Rise | None:
    """Return when the flake rate stepped up, in the variants where it flakes. None if it didn't."""
    flakes = [failure for failure in observations.failures if failure.is_fair]
    if len(flakes) < FLAKES_FOR_A_RISE:
        return None
    variants = {flake.job.variant for flake in flakes}
    passes = observations.first_passes(variants, since=_look_back_from(flakes[0].job))
    step = find_rate_step([flake.job.finished for flake in flakes], passes.first_finished)
    if step is None:
        return None
    return Rise(datetime.fromtimestamp(step.at, UTC), step.before, step.since)


def find_suspects(loader: TimelineLoader, observations: Observations) -> Suspects | None:
    """Return the commits among which the failure began. None if it isn't on a tracked branch."""
    repository = loader.repository
    # Any other failure may be a change's own bug.
    failures = [failure for failure in observations.failures if failure.flaked or failure.job.is_tracked]
    if not failures:
        return None
    branch = failures[0].job.branch
    if any(failure.job.is_on_default for failure in failures):
        branch = repository.default_branch
    failures = [failure for failure in failures if failure.job.branch == branch]

    variants = {failure.job.variant for failure in failures}
    since = _look_back_from(failures[0].job)
    passes = observations.passes(variants, since)
    absent_at = _last_commit_without_test(loader, observations, passes, variants, branch, since)
    passes = passes.select(passes.base_branch == branch_number(branch))

    oldest = _oldest_commit_time(failures, passes)
    if absent_at is not None:
        oldest = min(oldest, absent_at)
    commits = load_commits_between(repository, branch, oldest, _newest_commit_needed(failures))
    commit_times = [commit.commit_time for commit in commits]
    merges = _merge_commits(repository, failures, commits)
    onset = find_onset(failures, passes, commit_times, merges, absent_at)
    if onset is None:
        return None
    merge_sha = "" if onset.merge is None else commits[onset.merge].sha
    suspects = _describe(repository, branch, commits, onset)
    return replace(suspects, merge_sha=merge_sha, first_job_id=failures[0].job.id)


def _look_back_from(job: JobRun) -> float:
    """Return the time `LOOK_BACK_RUNS` runs of its variant before this job. With fewer, `-FOREVER`."""
    # Counted here, because with the variant in the query SQLite would go through all the variant's jobs.
    variants_in_attempt = list(Job.objects.filter(attempt=job.attempt_id).values_list("variant", flat=True))
    shards = variants_in_attempt.count(job.variant)
    earlier = Job.objects.filter(
        variant=job.variant, finished_at__lt=datetime.fromtimestamp(job.finished, UTC)
    ).order_by("-finished_at")
    finished_at = earlier.values_list("finished_at", flat=True)[LOOK_BACK_RUNS * shards :].first()
    if finished_at is None:
        return -FOREVER
    return finished_at.timestamp()


def _oldest_commit_time(failures: list[Observation], passes: Passes) -> float:
    oldest_failure = min(failure.job.commit_time for failure in failures)
    return float(np.min(passes.commit_time, initial=oldest_failure))


def _newest_commit_needed(failures: list[Observation]) -> float:
    """Return a commit time that is no earlier than any failure's commit, or its pull request's merge."""
    newest = max(failure.job.commit_time for failure in failures)
    for failure in failures:
        if failure.job.merged < FOREVER:
            newest = max(newest, failure.job.merged + MERGE_MARGIN_SECONDS)
    return newest


def _last_commit_without_test(
    loader: TimelineLoader,
    observations: Observations,
    passes: Passes,
    variants: set[int],
    branch: str,
    since: float,
) -> float | None:
    """Return the time of the newest commit on which these variants were green before the test first ran."""
    first_ran = float(np.min(passes.first_finished, initial=observations.failures[0].job.finished))
    earlier = Job.objects.filter(
        variant__in=variants,
        finished_at__gte=datetime.fromtimestamp(max(since, 0), UTC),
        finished_at__lt=datetime.fromtimestamp(first_ran, UTC),
        test_set__isnull=False,
        is_red=False,
    )
    job_ids = list(earlier.order_by("-finished_at").values_list("pk", flat=True)[:JOBS_SEARCHED])
    if since > -FOREVER and len(job_ids) < LEAST_JOBS_WITHOUT_TEST:
        return None

    oldest_with_test = _oldest_commit_time(observations.failures, passes)
    commit_times = []
    for job in loader.job_runs.load(job_ids):
        if job.branch == branch and job.commit_time < oldest_with_test:
            commit_times.append(job.commit_time)
    return max(commit_times, default=None)


def _merge_commits(
    repository: Repository, failures: list[Observation], commits: list[BranchCommit]
) -> dict[int, int]:
    """Return, by number, the index of the commit that merged each pull request on which it flaked."""
    numbers = {failure.job.pull for failure in failures if failure.flaked and failure.job.pull}
    index_of_sha = {commit.sha: index for index, commit in enumerate(commits)}
    merges = {}
    for number, sha in repository.pulls.filter(number__in=numbers).values_list("number", "merge_sha"):
        if sha in index_of_sha:
            merges[number] = index_of_sha[sha]
    return merges


def _describe(repository: Repository, branch: str, commits: list[BranchCommit], onset: Onset) -> Suspects:
    if onset.first is None and onset.merge is not None:
        merge = commits[onset.merge]
        sentence = (
            f"It may have begun with {merge.sha[:7]} on {branch}, whose pull request showed it first, "
            "or be older than our history."
        )
        return Suspects(branch, (merge,), "", sentence, is_older_than_history=True)
    if onset.first is None:
        sentence = f"It may be older than our history; it was on {branch} by {commits[onset.last].sha[:7]}."
        return Suspects(branch, (), "", sentence, is_older_than_history=True)

    suspects = commits[onset.first : onset.last + 1]
    compare_url = ""
    if repository.web_url:
        base = _commit_before(commits, onset.first)
        compare_url = f"{repository.web_url}/compare/{base}...{suspects[-1].sha}"

    which = "this commit"
    if len(suspects) > 1:
        which = f"one of {count(len(suspects), 'commit')}"
    sentence = f"With {CERTAINTY:.0%} probability it began with {which} on {branch}"
    oldest = onset.first
    if onset.merge is not None:
        oldest = min(oldest, onset.merge)
        merge = commits[onset.merge]
        suspects.append(merge)
        sentence += f", or with {merge.sha[:7]}, whose pull request showed it first"
    return Suspects(
        branch, tuple(suspects), compare_url, f"{sentence}.", base=_commit_before(commits, oldest)
    )


def _commit_before(commits: list[BranchCommit], index: int) -> str:
    if index > 0:
        return commits[index - 1].sha
    return f"{commits[0].sha}~1"
