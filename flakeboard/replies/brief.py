"""Finds the test or cluster that `brief` is asked about."""

import re

from django.core.management import CommandError
from django.db.models import Q, QuerySet

from analysis.stats.enums import State
from analysis.wording import one_line, printable
from flakeboard.client.questions import BriefQuestion, Reply
from flakeboard.replies.repositories import choose_repository, find_readable
from history.expressions import has_word
from history.models import Cluster, Repository, Test
from history.queries.clusters import resolve_cluster
from verdicts.brief import Brief, brief_as_json

TESTS_LISTED = 5
LONGEST_NAME = 2000
_ID = re.compile(r"[0-9]{1,18}")  # a longer number doesn't fit the column
_PAGE_URL = re.compile(
    r"https?://[^/\s]+/r/(?P<repository>[^/\s]+/[^/\s]+)/(?P<kind>tests|clusters)/(?P<id>[0-9]{1,18})(?:[/?#]\S*)?"
)


def reply(question: BriefQuestion, readable: QuerySet[Repository]) -> Reply:
    data = brief_as_json(Brief(_find_subject(question, readable)))
    return Reply(data["markdown"], data)


def _find_subject(question: BriefQuestion, readable: QuerySet[Repository]) -> Test | Cluster:
    name = printable(question.test[:LONGEST_NAME]).strip()
    if bool(name) == (question.cluster is not None):
        raise CommandError("Name either a test or a cluster: `flakeboard flaky` lists the flaky tests.")
    page = _PAGE_URL.fullmatch(name)
    if page:
        repository = find_readable(page["repository"], readable)
        if page["kind"] == "clusters":
            return _find_cluster(repository, int(page["id"]))
        return find_test(repository, page["id"])

    repository = choose_repository(question, readable)
    if question.cluster is not None:
        return _find_cluster(repository, question.cluster)
    return find_test(repository, name)


def _find_cluster(repository: Repository, cluster_id: int) -> Cluster:
    cluster = resolve_cluster(repository, cluster_id)
    if cluster is None:
        raise CommandError(
            f"There is no cluster {cluster_id} in {repository.full_name}: try `flakeboard lookup`."
        )
    return cluster


def find_test(repository: Repository, name: str) -> Test:
    """`name` is an id, a whole name, or a part of a name that only one test has. Old names count too."""
    if _ID.fullmatch(name):
        # Never taken as a part of a name: a stale id must not lead to some other test.
        test = repository.tests.resolve(int(name))
        if test:
            return test
    else:
        for fits in (Q(name=name), Q(title=name), Q(has_word("name", name))):
            candidates = repository.tests.filter(fits)
            old_names = candidates.exclude(joined_to=None)
            tests = repository.tests.current().filter(fits | Q(pk__in=old_names.values("joined_to")))
            matches = list(tests[:2])
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise CommandError(_describe_choice(name, tests))
    raise CommandError(
        f"There is no test {one_line(name)!r} in {repository.full_name}: try `flakeboard flaky`."
    )


def _describe_choice(name: str, tests: QuerySet[Test]) -> str:
    listed = list(tests.exclude(state=State.HEALTHY).order_by("pk")[:TESTS_LISTED])
    listed += tests.filter(state=State.HEALTHY).order_by("pk")[: TESTS_LISTED - len(listed)]
    choices = []
    for test in listed:
        folder = f" in {one_line(test.folder, 40)}" if test.folder else ""
        choices.append(f"{test.pk} ({one_line(test.name, 100)}{folder}, {test.state})")
    total = tests.count()
    if total > len(listed):
        choices.append("…")
    return (
        f"{total:,} tests fit {one_line(name, 80)!r}: give more of the name, or an id: {'; '.join(choices)}"
    )
