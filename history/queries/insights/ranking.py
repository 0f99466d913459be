"""Ranks suspect commits by how near to the failure their changes are."""

from dataclasses import dataclass

from analysis.diffs import Diff
from analysis.leans import FailureSite, Nearness, Touch, locate, nearest_file
from analysis.wording import count
from history.branch_commits import BranchCommit
from history.diffs import diffs_of_commits
from history.models import Failure, Repository
from history.queries.insights.origins import Suspects

# Each costs a look at all its files. The newest are the likeliest, since older ones have passed more often.
MOST_RANKED = 100
# A commit that may have touched anything ranks after those with a link to the failure, and before the rest.
_UNKNOWN_RANK = Nearness.OTHER_CODE - 0.5


@dataclass(frozen=True)
class RankedSuspect:
    commit: BranchCommit
    touch: Touch | None  # its nearest file. None if it changed nothing, or if a nearer one may be unknown.
    is_known: bool
    flaked_first: bool  # it merged the pull request that showed the failure before anything else did

    @property
    def rank(self) -> float:
        if not self.is_known:
            return _UNKNOWN_RANK
        return self.touch.nearness if self.touch else max(Nearness) + 1

    @property
    def reason(self) -> str:
        if not self.is_known:
            return "We don't know all that it changed."
        if self.touch is None:
            return "It changed nothing."
        return f"It changed {self.touch.path}, {self.touch.relation}."


@dataclass(frozen=True)
class Ranking:
    suspects: tuple[RankedSuspect, ...]  # the likeliest first
    sentence: str  # why the first is first
    left_out: int  # older suspects, beyond `MOST_RANKED`


def rank_suspects(repository: Repository, suspects: Suspects, failure: Failure) -> Ranking | None:
    """Return None if we know nothing of what they changed."""
    commits = list(dict.fromkeys(suspects.commits))
    newest = commits[-MOST_RANKED:]
    diffs = diffs_of_commits(repository, suspects.branch, [commit.sha for commit in newest])
    if not diffs:
        return None

    site = locate(failure.as_read)
    ranked = []
    for commit in newest:
        flaked_first = commit.sha == suspects.merge_sha
        ranked.append(_rank(commit, diffs.get(commit.sha, Diff()), site, flaked_first))
    ranked.sort(key=_likeliest_first)
    return Ranking(tuple(ranked), _why_first(ranked), len(commits) - len(newest))


def _rank(commit: BranchCommit, diff: Diff, site: FailureSite, flaked_first: bool) -> RankedSuspect:
    touch = nearest_file(site, diff)
    if diff.is_complete or (touch and touch.nearness < _UNKNOWN_RANK):
        return RankedSuspect(commit, touch, is_known=True, flaked_first=flaked_first)
    return RankedSuspect(commit, None, is_known=False, flaked_first=flaked_first)


def _likeliest_first(suspect: RankedSuspect) -> tuple[float, bool, float]:
    return suspect.rank, not suspect.flaked_first, -suspect.commit.commit_time


def _why_first(ranked: list[RankedSuspect]) -> str:
    first = ranked[0]
    if len(ranked) == 1:
        return first.reason

    start = f"Look at {first.commit.sha[:7]} first."
    equals = sum(suspect.rank == first.rank for suspect in ranked) - 1
    tie_break = "its pull request showed the failure first" if first.flaked_first else "it is the newest"
    if first.rank < _UNKNOWN_RANK:
        if equals:
            return f"{start} {first.reason} It ties with {count(equals, 'other commit')}, but {tie_break}."
        return f"{start} {first.reason} No other comes as near, as far as we know."

    no_link = "None is known to have changed a file with a link to this failure."
    if not first.is_known:
        return f"{no_link} {start} {first.reason}"
    if equals:
        return f"{no_link} {start} It ties with {count(equals, 'other commit')}, but {tie_break}."
    return f"{no_link} {start} The others are further from it still."
