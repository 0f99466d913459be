"""What the comment says about a known flake besides its verdict: its rate, first commit and issue."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from analysis.stats.rates import Rate
from history.models import Failure, Repository
from history.queries.window import Scope, Window
from verdicts.failures import FailureVerdict

RATE_DAYS = 30


class FlakeFacts(NamedTuple):
    rate: Rate | None  # None if its test hasn't flaked lately
    first_sha: str
    issue_url: str


def load_flake_facts(repository: Repository, flakes: Sequence[FailureVerdict]) -> dict[int, FlakeFacts]:
    """The facts about each of these failures, by its id."""
    test_ids = [judged.test.pk for judged in flakes if judged.test]
    rates = {}
    if test_ids:
        rates = Window(Scope(repository, RATE_DAYS)).rates(test_ids)

    facts = {}
    for judged in flakes:
        rate = None
        issue_url = judged.fingerprint.cluster.issue_url
        if judged.test:
            issue_url = judged.test.issue_url or issue_url
            if rates[judged.test.pk].flakes:
                rate = rates[judged.test.pk]
        facts[judged.failure.pk] = FlakeFacts(rate, _first_sha(judged), issue_url)
    return facts


def _first_sha(judged: FailureVerdict) -> str:
    """The commit on which the test first failed with this fingerprint."""
    failures = Failure.objects.counted().filter(fingerprint=judged.fingerprint)
    if judged.test:
        failures = failures.filter(Q(test=judged.test) | Q(test__joined_to=judged.test))
    else:
        failures = failures.filter(test=None)
    return failures.order_by("at").values_list("job__attempt__run__sha", flat=True).first() or ""
