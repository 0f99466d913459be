"""How the lists of tests and clusters can be searched and ordered, on the pages and in the API alike.

The pages call the order `sort`, and the API calls it `order`. Both take the values here.
"""

from dataclasses import dataclass

from django.db.models import TextChoices

from analysis.codeowners import is_owner

PAGE_SIZE = 50
LONGEST_SEARCH = 300  # characters
LONGEST_PERIOD = 36_500  # days; much more would reach back before the year 1


class TestOrder(TextChoices):
    IMPACT = "impact", "Most urgent"
    RATE = "rate", "Flake rate"
    FAILURES = "failures", "Failures"
    PULLS = "pulls", "Pull requests hit"
    RECENT = "recent", "Last failed"


class ClusterOrder(TextChoices):
    RUNS = "runs", "Runs hit"
    TESTS = "tests", "Tests hit"
    PULLS = "pulls", "Pull requests hit"
    RECENT = "recent", "Last seen"
    NEWEST = "newest", "First seen"


# A person wants to see what to fix first. A script is promised the flakiest tests first.
DEFAULT_TEST_ORDER_ON_PAGES = TestOrder.IMPACT
DEFAULT_TEST_ORDER_IN_API = TestOrder.RATE
DEFAULT_CLUSTER_ORDER = ClusterOrder.RUNS


@dataclass(frozen=True)
class TestSearch:
    text: str = ""  # see `tests_search`
    state: str = ""  # a `State`, or empty for all
    order: TestOrder = DEFAULT_TEST_ORDER_IN_API

    @property
    def words(self) -> list[str]:
        return [word for word in self.text.split() if not is_owner(word)]

    @property
    def owners(self) -> set[str]:
        return {word.lower() for word in self.text.split() if is_owner(word)}


@dataclass(frozen=True)
class ClusterSearch:
    text: str = ""  # words of its name or its errors' titles, a line of one of its traces, or its number
    order: ClusterOrder = DEFAULT_CLUSTER_ORDER
