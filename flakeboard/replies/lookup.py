"""What `lookup` prints about a pasted trace."""

from collections.abc import Iterator

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.limits import MOST_LOOKUP_BYTES, TOO_LONG_TO_LOOK_UP
from analysis.wording import count, one_line, percent
from dashboard.api.lookup import Matches
from dashboard.lookup_answers import answer_to
from flakeboard.client.questions import LookupQuestion, Reply
from flakeboard.replies.addresses import wrong_command
from flakeboard.replies.repositories import choose_repository, name_of
from history import links
from history.models import Cluster, Repository
from history.queries.clusters_detail import ClusterDetail
from history.queries.lookup import LookupResult, look_up
from history.queries.lookup_matches import FailureMatch

MOST_LISTED = 3  # of the tests hit, and of other clusters


def reply(question: LookupQuestion, readable: QuerySet[Repository]) -> Reply:
    content = question.text.replace("\0", "").encode(errors="replace")
    if len(content) > MOST_LOOKUP_BYTES:
        raise CommandError(TOO_LONG_TO_LOOK_UP)
    if not content.strip():
        raise CommandError("There is nothing to look up: give a trace, or a piece of a log.")
    repository = choose_repository(question, readable)
    result = look_up(repository, content.decode())
    _refuse_names(repository, result)

    lines = [f"Compared with the history of {name_of(repository)}."]
    printed = []
    for match in result.failures:
        match_lines = list(_match_lines(repository, match))
        if match_lines not in printed:  # several tests may have failed with one error
            printed.append(match_lines)
            lines += ["", *match_lines]
    if result.failure_count > len(result.failures):
        lines += ["", f"And {result.failure_count - len(result.failures):,} more, which weren't looked up."]
    if any(answer_to(match).is_found for match in result.failures):
        lines += [
            "",
            "Having been seen before doesn't excuse a failure: `flakeboard why` gives a run's verdict.",
        ]
    data = {"repository": repository.full_name, **Matches.of(repository, result).model_dump(mode="json")}
    return Reply("\n".join(lines), data)


def _refuse_names(repository: Repository, result: LookupResult) -> None:
    """The page's look-up also takes names, for which there are other commands."""
    if result.missing:
        raise CommandError(one_line(result.missing))
    if result.target:
        raise wrong_command(repository, result.target, expected="a trace")


def _match_lines(repository: Repository, match: FailureMatch) -> Iterator[str]:
    answer = answer_to(match)
    yield f"{answer.label}  {one_line(match.title)}"
    yield f"  {answer.advice}"
    if match.unknown_test:
        yield f"  We found no test called {match.unknown_test}."
    for test in match.tests[:MOST_LISTED]:
        yield f"  Test {test.pk}: {one_line(test.name)}"
    if match.test_count > MOST_LISTED:
        yield f"  And {count(match.test_count - MOST_LISTED, 'more test')} of that name."
    if match.tests_with_phrase:
        yield f"  It is in the name of {count(match.tests_with_phrase, 'test')}."
    if match.cluster_detail and match.shows_cluster:
        yield from _cluster_lines(repository, match.cluster_detail)
    for found in match.by_words[:MOST_LISTED]:
        yield f"  Same words: {_name(found.cluster)}"
        yield f"    It printed: {found.line}"
    if match.by_words_count > MOST_LISTED:
        yield f"  And {count(match.by_words_count - MOST_LISTED, 'more cluster')} with these words."
    for other in match.similar_clusters[:MOST_LISTED]:
        yield f"  {percent(other.score)} alike: {_name(other.cluster)}"


def _cluster_lines(repository: Repository, detail: ClusterDetail) -> Iterator[str]:
    counts = detail.counts
    yield f"  In {_name(detail.cluster)}"
    yield (
        f"  {count(counts.failures, 'failure')} in {count(counts.runs, 'run')}, {counts.flakes:,} of them "
        f"shown to be flakes. Last seen on {detail.latest_failures[0].at:%Y-%m-%d}."
    )
    for test, failures in detail.tests[:MOST_LISTED]:
        yield f"  Hit test {test.pk} {count(failures, 'time')}: {one_line(test.name)}"
    yield f"  {links.to_cluster(repository, detail.cluster.pk)}"
    yield f"  To fix it: flakeboard brief --cluster {detail.cluster.pk} --repo {repository.full_name}"


def _name(cluster: Cluster) -> str:
    return f"cluster {cluster.pk}, {one_line(cluster.label)}"
