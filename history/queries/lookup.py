"""Is this known? For whatever a person pastes: a trace, a piece of a log, an address, a commit or a name."""

import io
import re
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from analysis import results
from analysis.grouping import Signature, compute_signature
from analysis.logs import read_log
from analysis.redaction import redact
from analysis.traces import find_traces
from history.expressions import has_word
from history.models import Cluster, PullRequest, Repository, Run, Test
from history.queries import similar
from history.queries.clusters import ClusterStory, story_of_cluster
from history.queries.window import Scope, Window

MOST_FAILURES = 5
MOST_BY_WORDS = 10
_ADDRESS = re.compile(
    r"https?://[^/\s]+(?:/r)?/(?P<repository>[^/\s]+/[^/\s]+)/"
    r"(?:(?:actions/)?runs/(?P<run>[^/\s?#]+)|pulls?/(?P<pull>\d{1,9}))(?:[/?#]\S*)?"
)
_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_LONGEST_PHRASE = 500
_WHY_MISSING = "It may not have been read yet, or be older than our history."


@dataclass(frozen=True)
class Recognised:
    title: str  # of the pasted failure
    is_generic: bool  # it says too little to be told from others
    is_exact: bool  # we have seen this very fingerprint
    story: ClusterStory | None  # of the cluster that it belongs in, over all time
    similar: list[similar.Similar]
    # With no frames to go by: the newest of the clusters whose errors hold its words, and how many do.
    by_words: tuple[Cluster, ...] = ()
    by_words_count: int = 0


@dataclass(frozen=True)
class Lookup:
    run: Run | None = None
    pull: PullRequest | None = None
    test: Test | None = None
    commit: str = ""  # the start of a SHA that has runs
    missing: str = ""  # why an address, a number or a SHA led nowhere
    failures: tuple[Recognised, ...] = ()
    failure_count: int = 0
    phrase: str = ""  # the text, if it is one short line
    tests_named: int = 0  # whose names hold that phrase


def look_up(repository: Repository, text: str) -> Lookup:
    """Nothing is stored."""
    text = text.replace("\r\n", "\n").strip("\n")
    line = text.strip()
    if address := _ADDRESS.fullmatch(line):
        if address["repository"].lower() != repository.full_name.lower():
            return Lookup(missing=f"That address is of {address['repository']}, not {repository.full_name}.")
        return _run(repository, address["run"]) if address["run"] else _pull(repository, address["pull"])
    phrase = line if len(line) <= _LONGEST_PHRASE and "\n" not in line else ""
    if phrase and (named := _named(repository, phrase)):
        return named
    signatures = list(
        {each.fingerprint: each for each in map(compute_signature, _failures_in(text))}.values()
    )
    has_frames = any(trace.frames for trace in find_traces(text))
    window = Window(Scope(repository, days=None))
    found = tuple(_recognise(window, each, phrase, has_frames) for each in signatures[:MOST_FAILURES])
    if _SHA.fullmatch(phrase) and not any(each.story or each.by_words for each in found):
        return Lookup(missing=f"We have no run of commit {phrase[:12]}.")
    tests_named = repository.tests.filter(has_word("name", phrase), joined_to=None).count() if phrase else 0
    return Lookup(failures=found, failure_count=len(signatures), phrase=phrase, tests_named=tests_named)


def _named(repository: Repository, name: str) -> Lookup | None:
    """A run, a pull request, a commit or a test. None if it may be an error's words instead."""
    if re.fullmatch(r"#\d{1,9}", name):
        return _pull(repository, name[1:])
    if run := repository.runs.filter(key=name).first():
        return Lookup(run=run)
    if re.fullmatch(r"\d{1,9}", name) and (found := _pull(repository, name)).pull:
        return found
    if _SHA.fullmatch(name) and repository.runs.filter(sha__startswith=name.lower()).exists():
        return Lookup(commit=name.lower())
    if name.isdecimal():
        return Lookup(missing=f"We have no run, pull request or commit {name[:40]}. {_WHY_MISSING}")
    tests = list(repository.tests.filter(Q(name=name) | Q(title=name))[:2])
    return Lookup(test=tests[0]) if len(tests) == 1 else None


def _recognise(window: Window, signature: Signature, phrase: str, has_frames: bool) -> Recognised:
    repository = window.scope.repository
    match = similar.to_signature(repository, signature)
    story = story_of_cluster(window, match.cluster) if match.cluster else None
    seen = story if story and story.latest else None
    is_exact = bool(seen and match.fingerprint)
    holders = repository.clusters.none()
    if not (has_frames or (is_exact and not signature.is_generic)):
        holders = _holding(repository, signature, phrase)
    by_words = tuple(holders[:MOST_BY_WORDS])
    alike = [each for each in match.similar if each.cluster not in by_words]
    return Recognised(signature.title, signature.is_generic, is_exact, seen, alike, by_words, holders.count())


def _run(repository: Repository, key: str) -> Lookup:
    run = repository.runs.filter(key=key).first()
    return Lookup(run=run, missing="" if run else f"We have no run {key[:40]}. {_WHY_MISSING}")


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


def _holding(repository: Repository, signature: Signature, phrase: str) -> QuerySet[Cluster]:
    """The words as they were pasted, or as we would title them, with what varies masked."""
    words = Q(pk__in=[]) if signature.is_generic else Q(title=signature.title)
    if phrase:
        words |= Q(title__icontains=phrase)
    holders = repository.fingerprints.filter(words).values("cluster")
    return repository.clusters.filter(pk__in=holders).exclude(first_failure=None).order_by("-pk")
