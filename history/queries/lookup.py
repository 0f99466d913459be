"""Is this known? For whatever a person pastes: a trace, a piece of a log, or a run's address."""

import io
import re
from dataclasses import dataclass

from analysis import results
from analysis.grouping import describe
from analysis.logs import read_log
from analysis.redaction import redact
from analysis.traces import find_traces
from history.models import Cluster, PullRequest, Repository, Run
from history.queries import similar
from history.queries.clusters import ClusterStory, story_of_cluster
from history.queries.window import Scope, Window

MOST_FAILURES = 5
MOST_BY_WORDS = 10
_ADDRESS = re.compile(
    r"https?://[^/\s]+(?:/r)?/(?P<repository>[^/\s]+/[^/\s]+)/"
    r"(?:(?:actions/)?runs/(?P<run>[^/\s?#]+)|pulls?/(?P<pull>\d{1,9}))(?:[/?#]\S*)?"
)
_LONGEST_PHRASE = 200


@dataclass(frozen=True)
class Recognised:
    title: str  # of the pasted failure
    is_generic: bool  # it says too little to be told from others
    is_exact: bool  # we have seen this very fingerprint
    story: ClusterStory | None  # of the cluster that it belongs in, over all time
    similar: list[similar.Similar]


@dataclass(frozen=True)
class Lookup:
    run: Run | None = None
    pull: PullRequest | None = None
    missing: str = ""  # why an address led nowhere
    failures: tuple[Recognised, ...] = ()
    failure_count: int = 0
    by_words: tuple[Cluster, ...] = ()  # whose errors hold a short phrase


def look_up(repository: Repository, text: str) -> Lookup:
    """Nothing is stored."""
    text = text.replace("\r\n", "\n").strip("\n")
    line = text.strip()
    if address := _ADDRESS.fullmatch(line):
        if address["repository"].lower() != repository.full_name.lower():
            return Lookup(missing=f"That address is of {address['repository']}, not {repository.full_name}.")
        return _run(repository, address["run"]) if address["run"] else _pull(repository, address["pull"])
    if re.fullmatch(r"#\d{1,9}", line):
        return _pull(repository, line[1:])
    if line.isdecimal():
        return _run(repository, line)
    failures, window = _failures_in(text), Window(Scope(repository, days=None))
    signatures = list({each.fingerprint: each for each in map(describe, failures)}.values())
    found = []
    for signature in signatures[:MOST_FAILURES]:
        match = similar.to_signature(repository, signature)
        story = story_of_cluster(window, match.cluster) if match.cluster else None
        seen = story if story and story.latest else None
        is_exact = bool(seen and match.fingerprint)
        found.append(Recognised(signature.title, signature.is_generic, is_exact, seen, match.similar))
    by_words = () if any(each.story for each in found) else _holding(repository, line)
    return Lookup(failures=tuple(found), failure_count=len(signatures), by_words=by_words)


def _run(repository: Repository, key: str) -> Lookup:
    run = repository.runs.filter(key=key).first()
    missing = f"We have no run {key[:40]}. It may not have been read yet, or be older than our history."
    return Lookup(run=run, missing="" if run else missing)


def _pull(repository: Repository, number: str) -> Lookup:
    pull = repository.pulls.filter(number=int(number)).first()
    return Lookup(pull=pull, missing="" if pull else f"We have no run of pull request {number}.")


def _failures_in(text: str) -> list[results.Failure]:
    try:
        read = read_log(io.BytesIO(text.encode(errors="replace"))).failures
    except results.Unreadable:
        read = []
    if any(each.test for each in read):
        return read
    # A bare trace is most likely a test's, though the log reader sees no test in it.
    text = redact(text)
    if read and not find_traces(text):
        return read
    return [results.Failure(None, results.Cause.TEST, text)]


def _holding(repository: Repository, phrase: str) -> tuple[Cluster, ...]:
    if len(phrase) > _LONGEST_PHRASE or "\n" in phrase:
        return ()
    holders = repository.fingerprints.filter(title__icontains=phrase).values("cluster")
    clusters = repository.clusters.filter(pk__in=holders).exclude(first_failure=None)
    return tuple(clusters.order_by("-pk")[:MOST_BY_WORDS])
