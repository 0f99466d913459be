"""What `lookup` prints about a pasted trace."""

from collections.abc import Iterator

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.limits import MOST_LOOKUP_BYTES, TOO_LONG_TO_LOOK_UP
from analysis.wording import count, one_line, percent
from dashboard.api.lookup import Matches
from flakeboard.client.questions import LookupQuestion, Reply
from flakeboard.replies.repositories import choose_repository, name_of
from history import links
from history.models import Cluster, Repository
from history.queries.clusters_detail import ClusterDetail
from history.queries.lookup import FailureMatch, LookupResult, look_up

MOST_LISTED = 3  # of the tests hit, and of other clusters


def reply(question: LookupQuestion, readable: QuerySet[Repository]) -> Reply:
    content = question.text.replace("\0", "").encode(errors="replace")
    if len(content) > MOST_LOOKUP_BYTES:
        raise CommandError(TOO_LONG_TO_LOOK_UP)
    if not content.strip():
        raise CommandError("There is nothing to look up: give a trace, or a piece of a log.")
    repository = choose_repository(question, readable)
    result = look_up(repository, content.decode())
    _refuse_names(result)

    lines = [f"Compared with the history of {name_of(repository)}."]
    for match in result.failures:
        lines += ["", *_match_lines(repository, match)]
    if result.failure_count > len(result.failures):
        lines += ["", f"And {result.failure_count - len(result.failures):,} more, which weren't looked up."]
    if any(match.cluster_detail or match.by_words for match in result.failures):
        lines += [
            "",
            "Having been seen before doesn't excuse a failure: `flakeboard why` gives a run's verdict.",
        ]
    data = {"repository": repository.full_name, **Matches.of(repository, result).model_dump(mode="json")}
    return Reply("\n".join(lines), data)


def _refuse_names(result: LookupResult) -> None:
    """The page's look-up also takes names, for which there are other commands."""
    if result.missing:
        raise CommandError(one_line(result.missing))
    if result.test:
        raise CommandError(f"This is a test's name, not a trace: try `flakeboard brief {result.test.pk}`.")
    if result.run or result.pull or result.commit:
        raise CommandError("This names a run, a pull request or a commit, not a trace: try `flakeboard why`.")


def _match_lines(repository: Repository, match: FailureMatch) -> Iterator[str]:
    yield f"{_label(match)}  {one_line(match.title)}"
    if match.by_words:
        yield "  The same words can have another cause: give the whole trace to compare its frames."
    elif match.is_generic:
        yield "  Give the whole trace, with its frames."
    if match.cluster_detail and not match.is_generic:
        yield from _cluster_lines(repository, match.cluster_detail)
    for cluster in match.by_words[:MOST_LISTED]:
        yield f"  Same words: {_name(cluster)}"
    for other in match.similar[:MOST_LISTED]:
        yield f"  {percent(other.score)} alike: {_name(other.cluster)}"


def _label(match: FailureMatch) -> str:
    if match.by_words:
        return "THESE WORDS WERE SEEN"
    if match.is_generic:
        return "TOO VAGUE TO RECOGNISE"
    if match.is_exact:
        return "SEEN BEFORE"
    if match.cluster_detail:
        return "NOT SEEN, BUT FITS A CLUSTER"
    return "NOT SEEN BEFORE"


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
