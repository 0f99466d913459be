"""Looks up whatever a person pastes: a trace, a piece of a log, a URL, a commit or a test's name."""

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
from history.queries.clusters_detail import ClusterDetail, load_cluster_detail
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope

MOST_FAILURES = 5
MOST_BY_WORDS = 10
# https://github.com/acme/shop/actions/runs/123/job/4, or our own https://ci.example/r/acme/shop/pulls/7
_URL = re.compile(
    r"https?://[^/\s]+(?:/r)?/(?P<repository>[^/\s]+/[^/\s]+)/"
    r"(?:(?:actions/)?runs/(?P<run>[^/\s?#]+)|pulls?/(?P<pull>\d{1,9}))(?:[/?#]\S*)?"
)
_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_PULL_NUMBER = re.compile(r"\d{1,9}")  # a longer number doesn't fit the column
_LONGEST_PHRASE = 500
_WHY_MISSING = "It may not have been read yet, or be older than our history."


@dataclass(frozen=True)
class FailureMatch:
    """What the history holds about one pasted failure."""

    title: str
    is_generic: bool  # it says too little to be told from other failures
    is_exact: bool  # we have seen this very fingerprint
    cluster_detail: ClusterDetail | None  # of the cluster that it belongs in, over all time
    similar: list[similar.SimilarCluster]
    # For a text with no frames: the newest of the clusters whose titles contain it, and how many do.
    by_words: list[Cluster]
    by_words_count: int


@dataclass(frozen=True)
class LookupResult:
    """Either the one thing that the text names, or why it names nothing, or the failures in it."""

    run: Run | None = None
    pull: PullRequest | None = None
    test: Test | None = None
    commit: str = ""  # the start of a SHA that has runs
    missing: str = ""  # why a URL, a number or a SHA led nowhere
    failures: tuple[FailureMatch, ...] = ()  # the first few
    failure_count: int = 0
    phrase: str = ""  # the text, if it is one short line
    tests_named: int = 0  # how many tests have that phrase in their names


def look_up(repository: Repository, text: str) -> LookupResult:
    """Find what the text names, or else compare the failures in it with the history. Nothing is stored."""
    text = text.replace("\r\n", "\n").strip("\n")
    line = text.strip()
    url = _URL.fullmatch(line)
    if url:
        return _look_up_url(repository, url)

    phrase = ""
    if len(line) <= _LONGEST_PHRASE and "\n" not in line:
        phrase = line
    if phrase:
        result = _look_up_name(repository, phrase)
        if result:
            return result
    return _look_up_failures(repository, text, phrase)


def _look_up_url(repository: Repository, url: re.Match[str]) -> LookupResult:
    if url["repository"].lower() != repository.full_name.lower():
        return LookupResult(missing=f"That address is of {url['repository']}, not {repository.full_name}.")
    if url["run"]:
        return _look_up_run(repository, url["run"])
    return _look_up_pull(repository, url["pull"])


def _look_up_run(repository: Repository, key: str) -> LookupResult:
    run = repository.runs.filter(key=key).first()
    if run is None:
        return LookupResult(missing=f"We have no run {key[:40]}. {_WHY_MISSING}")
    return LookupResult(run=run)


def _look_up_pull(repository: Repository, number: str) -> LookupResult:
    pull = repository.pulls.filter(number=int(number)).first()
    if pull is None:
        return LookupResult(missing=f"We have no run of pull request {number}.")
    return LookupResult(pull=pull)


def _look_up_name(repository: Repository, name: str) -> LookupResult | None:
    """Find the run, pull request, commit or test with this name. None if it may be an error's words."""
    if name.startswith("#") and _PULL_NUMBER.fullmatch(name[1:]):
        return _look_up_pull(repository, name[1:])
    result = _look_up_run(repository, name)
    if result.run:
        return result
    if _PULL_NUMBER.fullmatch(name):
        result = _look_up_pull(repository, name)
        if result.pull:
            return result
    if _SHA.fullmatch(name) and repository.runs.filter(sha__startswith=name.lower()).exists():
        return LookupResult(commit=name.lower())
    if name.isdecimal():
        return LookupResult(missing=f"We have no run, pull request or commit {name[:40]}. {_WHY_MISSING}")
    tests = list(repository.tests.filter(Q(name=name) | Q(title=name))[:2])
    if len(tests) == 1:
        return LookupResult(test=tests[0])
    return None


def _look_up_failures(repository: Repository, text: str, phrase: str) -> LookupResult:
    signatures = {}
    for failure in _parse_failures(text):
        signature = compute_signature(failure)
        signatures[signature.fingerprint] = signature
    has_frames = any(trace.frames for trace in find_traces(text))

    stats = PeriodStats(RunScope(repository, days=None))
    matches = []
    for signature in list(signatures.values())[:MOST_FAILURES]:
        matches.append(_match_failure(stats, signature, phrase, has_frames))
    is_known = any(match.cluster_detail or match.by_words for match in matches)
    if _SHA.fullmatch(phrase) and not is_known:
        return LookupResult(missing=f"We have no run of commit {phrase[:12]}.")

    tests_named = 0
    if phrase:
        tests_named = repository.tests.current().filter(has_word("name", phrase)).count()
    return LookupResult(
        failures=tuple(matches), failure_count=len(signatures), phrase=phrase, tests_named=tests_named
    )


def _parse_failures(text: str) -> list[results.Failure]:
    try:
        failures = read_log(io.BytesIO(text.encode(errors="replace"))).failures
    except results.Unreadable:
        failures = []
    if any(failure.test for failure in failures):
        return failures
    # A bare trace is most likely a test's, though the log reader sees no test in it.
    text = redact(text)
    if failures and not find_traces(text):
        return failures
    return [results.Failure(None, results.Cause.TEST, text)]


def _match_failure(stats: PeriodStats, signature: Signature, phrase: str, has_frames: bool) -> FailureMatch:
    repository = stats.scope.repository
    match = similar.to_signature(repository, signature)
    detail = None
    if match.cluster:
        detail = load_cluster_detail(stats, match.cluster)
        if not detail.latest_failures:
            detail = None
    is_exact = detail is not None and match.fingerprint is not None

    # Words are the last resort: frames, or an exact match that isn't generic, say more.
    is_identified = is_exact and not signature.is_generic
    with_same_words = repository.clusters.none()
    if not has_frames and not is_identified:
        with_same_words = _clusters_with_words(repository, signature, phrase)
    by_words = list(with_same_words[:MOST_BY_WORDS])
    return FailureMatch(
        title=signature.title,
        is_generic=signature.is_generic,
        is_exact=is_exact,
        cluster_detail=detail,
        similar=[other for other in match.similar if other.cluster not in by_words],
        by_words=by_words,
        by_words_count=with_same_words.count(),
    )


def _clusters_with_words(repository: Repository, signature: Signature, phrase: str) -> QuerySet[Cluster]:
    """Return the clusters with a title that contains the phrase, or is the title we would give it."""
    has_words = Q(pk__in=[])
    if not signature.is_generic:
        has_words |= Q(title=signature.title)
    if phrase:
        has_words |= Q(title__icontains=phrase)
    cluster_ids = repository.fingerprints.filter(has_words).values("cluster")
    return repository.clusters.filter(pk__in=cluster_ids).exclude(first_failure=None).order_by("-pk")
