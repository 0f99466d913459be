"""Where a failure came from: suspect commits, and a rise in rate."""

from dataclasses import dataclass
from datetime import UTC, datetime

from analysis.stats.observations import Observation
from analysis.stats.onset import CERTAINTY, find_onset, find_rise
from analysis.stats.rates import Rate
from analysis.wording import count, percent
from history.branch_commits import BranchCommit, load_branch_commits
from history.models import Job, Repository
from history.timelines.loader import TimelineLoader

JOBS_SEARCHED = 500  # for the commit before the one that added a test


@dataclass(frozen=True)
class Suspects:
    branch: str
    commits: tuple[BranchCommit, ...]  # in first-parent order, oldest first
    compare_url: str  # empty without commits, or without GitHub
    sentence: str
    # It may have begun before our oldest run. Then the only commit, if any, is a pull request's merge.
    is_older_than_history: bool = False


@dataclass(frozen=True)
class Rise:
    at: datetime
    before: Rate
    since: Rate

    @property
    def sentence(self) -> str:
        before, since = percent(self.before.value), percent(self.since.value)
        return f"{before} until {self.at.day} {self.at:%B %Y}, {since} since."


def dated_rise(observations: list[Observation]) -> Rise | None:
    found = find_rise(observations)
    return Rise(datetime.fromtimestamp(found.at, UTC), found.before, found.since) if found else None


def find_suspects(loader: TimelineLoader, observations: list[Observation]) -> Suspects | None:
    repository = loader.repository
    hit = [
        observation.job.branch
        for observation in observations
        if observation.flaked or (observation.failed and observation.job.is_tracked)
    ]
    if not hit:
        return None
    branch = repository.default_branch if repository.default_branch in hit else hit[0]
    observations = [observation for observation in observations if observation.job.branch == branch]
    line = load_branch_commits(repository).get(branch, [])
    index_of = {commit.sha: index for index, commit in enumerate(line)}
    merged = repository.pulls.filter(
        number__in={observation.job.pull for observation in observations if observation.flaked} - {None}
    )
    merges = {
        number: index_of[sha] for number, sha in merged.values_list("number", "merge_sha") if sha in index_of
    }
    onset = find_onset(
        observations, [commit.commit_time for commit in line], merges, _absent_at(loader, observations)
    )
    if onset is None:
        return None
    if onset.first is None and onset.merge is not None:
        merge = line[onset.merge]
        sentence = (
            f"It may have begun with {merge.sha[:7]} on {branch}, whose pull request showed it first, "
            "or be older than our history."
        )
        return Suspects(branch, (merge,), "", sentence, is_older_than_history=True)
    if onset.first is None:
        sentence = f"It may be older than our history; it was on {branch} by {line[onset.last].sha[:7]}."
        return Suspects(branch, (), "", sentence, is_older_than_history=True)
    commits = line[onset.first : onset.last + 1]
    url = _compare_url(
        repository, line[onset.first - 1].sha if onset.first else f"{line[0].sha}~1", commits[-1].sha
    )
    which = "this commit" if len(commits) == 1 else f"one of {count(len(commits), 'commit')}"
    sentence = f"With {CERTAINTY:.0%} probability it began with {which} on {branch}"
    if onset.merge is not None:
        commits.append(line[onset.merge])
        sentence += f", or with {commits[-1].sha[:7]}, whose pull request showed it first"
    return Suspects(branch, tuple(commits), url, f"{sentence}.")


def _absent_at(loader: TimelineLoader, observations: list[Observation]) -> float | None:
    """The newest commit, before any trial, on which these variants were green without the tests."""
    oldest = min(observation.job.commit_time for observation in observations)
    variants, branch = {observation.job.variant for observation in observations}, observations[0].job.branch
    earlier = Job.objects.filter(
        variant__in=variants,
        finished_at__lt=datetime.fromtimestamp(observations[0].job.finished, UTC),
        test_set__isnull=False,
        is_red=False,
    )
    job_runs = loader.job_runs.load(
        list(earlier.order_by("-finished_at").values_list("pk", flat=True)[:JOBS_SEARCHED])
    )
    return max(
        (job.commit_time for job in job_runs if job.branch == branch and job.commit_time < oldest),
        default=None,
    )


def _compare_url(repository: Repository, base: str, head: str) -> str:
    return f"{repository.web_url}/compare/{base}...{head}" if repository.web_url else ""
