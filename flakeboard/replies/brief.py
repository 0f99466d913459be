"""Finds the test or cluster that `brief` is asked about."""

import re

from django.core.management import CommandError
from django.db.models import Q, QuerySet

from analysis.pasted.addresses import ID, Address, read_address
from analysis.pasted.named_tests import read_line
from analysis.stats.enums import State
from analysis.wording import one_line, printable
from flakeboard.client.questions import BriefQuestion, Reply
from flakeboard.replies.addresses import wrong_command
from flakeboard.replies.repositories import choose_repository, find_readable
from history.expressions import Among, has_word
from history.models import Cluster, Repository, Test
from history.queries.clusters import resolve_cluster
from history.queries.lookup_targets import find_by_address, why_missing
from history.queries.named_tests import find_named_tests
from verdicts.brief import Brief, brief_as_json

TESTS_LISTED = 5
LONGEST_NAME = 2000


def reply(question: BriefQuestion, readable: QuerySet[Repository]) -> Reply:
    data = brief_as_json(Brief(_find_subject(question, readable)))
    return Reply(data["markdown"], data)


def _find_subject(question: BriefQuestion, readable: QuerySet[Repository]) -> Test | Cluster:
    name = printable(question.test[:LONGEST_NAME]).strip()
    if bool(name) == (question.cluster is not None):
        raise CommandError("Name either a test or a cluster: `flakeboard flaky` lists the flaky tests.")
    address = read_address(name)
    # Without a repository, as in "cluster 3" or "#7", it may be a part of a test's name.
    if address and address.repository:
        return _find_by_address(find_readable(address.repository, readable), address)

    repository = choose_repository(question, readable)
    if question.cluster is not None:
        return _find_cluster(repository, question.cluster)
    return _find_test(repository, name)


def _find_by_address(repository: Repository, address: Address) -> Test | Cluster:
    target = find_by_address(repository, address)
    if target is None:
        raise CommandError(one_line(why_missing(repository, address)))
    subject = target.test or target.cluster
    if subject is None:
        raise wrong_command(repository, target, expected="a test or a cluster")
    return subject


def _find_cluster(repository: Repository, cluster_id: int) -> Cluster:
    cluster = resolve_cluster(repository, cluster_id)
    if cluster is None:
        raise CommandError(
            f"There is no cluster {cluster_id} in {repository.full_name}: try `flakeboard lookup`."
        )
    return cluster


def _find_test(repository: Repository, name: str) -> Test:
    if re.fullmatch(ID, name):
        # Never taken as a part of a name: a stale id must not lead to some other test.
        test = repository.tests.resolve(int(name))
    else:
        tests = _tests_called(repository, name)
        if tests.count() > 1:
            raise CommandError(_describe_choice(name, tests))
        test = tests.first()
    if test is None:
        raise CommandError(
            f"There is no test {one_line(name)!r} in {repository.full_name}: try `flakeboard flaky`."
        )
    return test


def _tests_called(repository: Repository, name: str) -> QuerySet[Test]:
    """Take `name` as a whole name, else as a part of only one, else as a runner writes one."""
    for is_exact in (Q(name=name), Q(title=name)):
        exact = _current_tests(repository, is_exact)
        if exact.exists():
            return exact

    containing = _current_tests(repository, Q(has_word("name", name)))
    if containing.count() == 1:
        return containing
    named_ids = [test.pk for test in find_named_tests(repository, read_line(name))]
    if named_ids:
        return repository.tests.filter(Among("pk", named_ids))
    return containing


def _current_tests(repository: Repository, condition: Q) -> QuerySet[Test]:
    """Return the tests that meet the condition under their name or under an old one."""
    old_names = repository.tests.filter(condition).exclude(joined_to=None)
    return repository.tests.current().filter(condition | Q(pk__in=old_names.values("joined_to")))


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
