"""Where a failure came from: suspect commits, and a rise in rate."""

from dataclasses import dataclass
from datetime import UTC, datetime

from analysis.stats.onset import CERTAINTY, find_onset, find_rise
from analysis.stats.rates import Rate
from analysis.stats.trials import Trial
from analysis.wording import count, percent
from history.ledger import Ledger
from history.lines import Landed
from history.models import Job, Repository

JOBS_SEARCHED = 500  # for the commit before the one that added a test


@dataclass(frozen=True)
class Suspects:
    branch: str
    commits: tuple[Landed, ...]  # in first-parent order, oldest first; none if it is older than our history
    compare_url: str  # empty without commits, or without GitHub
    sentence: str

    @property
    def is_older_than_history(self) -> bool:
        return not self.commits


@dataclass(frozen=True)
class Rise:
    at: datetime
    before: Rate
    since: Rate

    @property
    def sentence(self) -> str:
        before, since = percent(self.before.value), percent(self.since.value)
        return f"{before} until {self.at.day} {self.at:%B %Y}, {since} since."


def dated_rise(trials: list[Trial]) -> Rise | None:
    found = find_rise(trials)
    return Rise(datetime.fromtimestamp(found.at, UTC), found.before, found.since) if found else None


def find_suspects(ledger: Ledger, trials: list[Trial]) -> Suspects | None:
    repository = ledger.repository
    hit = [trial.site.branch for trial in trials if trial.flaked or (trial.failed and trial.site.is_tracked)]
    if not hit:
        return None
    branch = repository.default_branch if repository.default_branch in hit else hit[0]
    trials = [trial for trial in trials if trial.site.branch == branch]
    line = ledger.sites.lines.get(branch, [])
    index_of = {commit.sha: index for index, commit in enumerate(line)}
    merged = repository.pulls.filter(
        number__in={trial.site.pull for trial in trials if trial.flaked} - {None}
    )
    merges = {
        number: index_of[sha] for number, sha in merged.values_list("number", "merge_sha") if sha in index_of
    }
    onset = find_onset(trials, [commit.position for commit in line], merges, _absent_at(ledger, trials))
    if onset is None:
        return None
    if onset.first is None:
        latest = line[onset.last if onset.merge is None else onset.merge].sha[:7]
        return Suspects(branch, (), "", f"It may be older than our history; it was on {branch} by {latest}.")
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


def _absent_at(ledger: Ledger, trials: list[Trial]) -> float | None:
    """The newest commit, before any trial, on which these variants were green without the tests."""
    oldest = min(trial.site.position for trial in trials)
    variants, branch = {trial.site.variant for trial in trials}, trials[0].site.branch
    earlier = Job.objects.filter(
        variant__in=variants,
        finished_at__lt=datetime.fromtimestamp(trials[0].site.finished, UTC),
        roster__isnull=False,
        is_red=False,
    )
    sites = ledger.sites.load(
        list(earlier.order_by("-finished_at").values_list("pk", flat=True)[:JOBS_SEARCHED])
    )
    return max(
        (site.position for site in sites if site.branch == branch and site.position < oldest), default=None
    )


def _compare_url(repository: Repository, base: str, head: str) -> str:
    return f"{repository.web_url}/compare/{base}...{head}" if repository.web_url else ""
