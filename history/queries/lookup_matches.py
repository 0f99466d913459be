"""Compares one pasted failure with the history, and decides how much that shows."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from analysis import grouping, results
from analysis.grouping import Signature, compute_signature
from analysis.grouping.messages import has_default_wording, is_uninformative, mask_message, message_shape
from analysis.grouping.normalising import short_exception_name
from analysis.pasted.cleaning import bare_lines
from analysis.pasted.named_tests import NamedTest
from analysis.traces import find_traces
from analysis.wording import one_line
from history.expressions import has_word
from history.models import Cluster, Repository, Test
from history.queries import similar
from history.queries.clusters_detail import ClusterDetail, load_cluster_detail
from history.queries.failure_search import FailureSearch
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope

MOST_LISTED = 10  # of clusters with the same words, and of tests
_LONGEST_LINE = 200
_LONGEST_PHRASE = 300


class Finding(StrEnum):
    """What a look-up shows. None of them excuses a failure."""

    SEEN = "seen"  # this very fingerprint
    FITS_CLUSTER = "fits_cluster"
    SAME_TEST_AND_WORDS = "same_test_and_words"
    SAME_WORDS = "same_words"
    SAME_MESSAGE = "same_message"  # with other frames
    NAMES_TEST = "names_test"  # and no error
    IN_TEST_NAMES = "in_test_names"
    TOO_VAGUE = "too_vague"
    NO_HISTORY = "no_history"
    NOT_FOUND = "not_found"  # it may have happened all the same
    NOT_SEEN = "not_seen"  # a whole trace, which no stored failure is like


@dataclass(frozen=True)
class WordsFound:
    cluster: Cluster
    line: str  # as one of its failures printed it


@dataclass(frozen=True)
class FailureMatch:
    """What the history holds about one pasted failure."""

    title: str
    finding: Finding
    is_exact: bool = False  # we have seen this very fingerprint
    cluster_detail: ClusterDetail | None = None  # of the cluster that it belongs in, over all time
    similar_clusters: list[similar.SimilarCluster] = field(default_factory=list)
    by_words: list[WordsFound] = field(default_factory=list)  # the first few
    by_words_count: int = 0
    tests: list[Test] = field(default_factory=list)  # the first few that it names
    test_count: int = 0
    unknown_test: str = ""  # the name on its line, if no test of ours has it
    phrase: str = ""  # the text, if it is one short line
    tests_with_phrase: int = 0  # how many have it in their names

    @property
    def shows_cluster(self) -> bool:
        """False where only words were found: the cluster's count of flakes would then seem to excuse it."""
        return self.finding in (Finding.SEEN, Finding.FITS_CLUSTER)


class FailureLookup:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._stats = PeriodStats(RunScope(repository, days=None))
        self._search = FailureSearch(repository)

    def match_tests(self, named: NamedTest, tests: list[Test]) -> FailureMatch:
        """Match a line that names a test, and perhaps the start of its error. `tests` are those it names."""
        match = self._match_error_of_tests(named, tests)
        if not tests:
            return replace(match, unknown_test=one_line(named.name, _LONGEST_LINE))
        return replace(match, tests=tests[:MOST_LISTED], test_count=len(tests))

    def _match_error_of_tests(self, named: NamedTest, tests: list[Test]) -> FailureMatch:
        if not named.error.rstrip("."):
            finding = Finding.NAMES_TEST if tests else Finding.NOT_FOUND
            return FailureMatch(one_line(named.name, _LONGEST_LINE), finding)

        test_ids = []
        for test in tests[:MOST_LISTED]:
            test_ids += test.all_ids()
        found = self._search.in_tests([named.error], test_ids)
        if not found:
            return self.match_failure(results.Failure(None, results.Cause.TEST, named.error))
        match = FailureMatch(one_line(named.error, _LONGEST_LINE), Finding.SAME_TEST_AND_WORDS)
        return self._with_words(match, found)

    def match_failure(self, failure: results.Failure) -> FailureMatch:
        """Try the fingerprint, then all the lines, then the cluster's keys, and then the message alone."""
        signature = compute_signature(failure)
        match = self._match_signature(signature)
        if match.finding is Finding.SEEN:
            return match

        lines = bare_lines(failure.text or failure.message)
        if len(lines) == 1 and len(lines[0]) <= _LONGEST_PHRASE:
            count = self._repository.tests.current().filter(has_word("name", lines[0])).count()
            match = replace(match, phrase=lines[0], tests_with_phrase=count)
        if not all(is_uninformative(mask_message(line)) for line in lines):
            found = self._search.in_all(lines)
            if found:
                return self._with_words(replace(match, finding=Finding.SAME_WORDS), found)
        if match.finding is Finding.FITS_CLUSTER:
            return match

        is_whole_trace = _is_whole_trace(failure)
        found = self._search.in_all(_telling_lines(signature))
        if found:
            finding = Finding.SAME_MESSAGE if is_whole_trace else Finding.SAME_WORDS
            return self._with_words(replace(match, finding=finding), found)
        return replace(match, finding=self._finding_without_a_hit(match, is_whole_trace))

    def _match_signature(self, signature: Signature) -> FailureMatch:
        related = similar.to_signature(self._repository, signature)
        detail = None
        if related.cluster:
            detail = load_cluster_detail(self._stats, related.cluster)
            if not detail.latest_failures:
                detail = None
        is_exact = detail is not None and related.fingerprint is not None

        if signature.is_generic:
            finding = Finding.TOO_VAGUE
        elif is_exact:
            finding = Finding.SEEN
        elif detail:
            finding = Finding.FITS_CLUSTER
        else:
            finding = Finding.NOT_FOUND
        return FailureMatch(signature.title, finding, is_exact, detail, related.similar)

    def _finding_without_a_hit(self, match: FailureMatch, is_whole_trace: bool) -> Finding:
        if match.tests_with_phrase:
            return Finding.IN_TEST_NAMES
        if match.finding is Finding.TOO_VAGUE:
            return Finding.TOO_VAGUE
        if not self._repository.runs.exists():
            return Finding.NO_HISTORY
        # After an upgrade, fingerprints can't be compared until the failures have been grouped again.
        if is_whole_trace and not self._repository.fingerprints.filter(version__lt=grouping.VERSION).exists():
            return Finding.NOT_SEEN
        return Finding.NOT_FOUND

    def _with_words(self, match: FailureMatch, lines_by_cluster: dict[int, str]) -> FailureMatch:
        cluster_ids = list(lines_by_cluster)[:MOST_LISTED]
        clusters = self._repository.clusters.in_bulk(cluster_ids)
        by_words = []
        for cluster_id in cluster_ids:
            line = one_line(lines_by_cluster[cluster_id], _LONGEST_LINE)
            by_words.append(WordsFound(clusters[cluster_id], line))
        others = [other for other in match.similar_clusters if other.cluster.pk not in clusters]
        return replace(
            match, by_words=by_words, by_words_count=len(lines_by_cluster), similar_clusters=others
        )


def _is_whole_trace(failure: results.Failure) -> bool:
    """True if it has both frames and an error. Less than that gives another fingerprint than the whole."""
    for trace in find_traces(failure.text):
        if trace.frames and (trace.message or trace.exception not in ("", "Error")):
            return True
    return False


def _telling_lines(signature: Signature) -> list[str]:
    """Return the error's first line. For one as common as `assert 1 == 2`, return its line of code too."""
    message = signature.message.strip().partition("\n")[0]
    exception = short_exception_name(signature.exception)
    masked = mask_message(message)
    if not has_default_wording(masked, message_shape(masked)):
        return bare_lines(f"{exception}\n{message}")
    sources = [value for label, value in signature.parts if label == "source"]
    if not sources:
        return []
    return bare_lines(f"{sources[0]}\n{exception}\n{message}")
