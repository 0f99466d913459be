"""Looks for earlier failures that are like this one, and that this change had no part in."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from analysis.leans.clues import Clue
from analysis.leans.errors import Error
from analysis.stats.jobs import JobRun
from analysis.stats.links import links_to_jobs
from analysis.wording import count, first_of_tests, one_line

DAY = 24 * 3600


@dataclass(frozen=True, slots=True)
class Precedent:
    """A failure, as it is compared with those before and after it."""

    job: JobRun
    test: int
    test_name: str
    suite: str  # the test's class or file
    package: tuple[str, ...]  # see `package_of`
    error: Error


class Likeness(Enum):
    """In what way earlier failures are like this one."""

    SAME_TEST = auto()  # the same error in the same test
    SAME_ERROR = auto()  # in another test
    SAME_CHECK = auto()  # another test got a wrong value at the same place
    SAME_TROUBLE = auto()  # such as another timeout
    FLAKY_NEIGHBOURS = auto()  # this test, or one beside it, has failed with another error
    OTHER_ERROR = auto()  # like FLAKY_NEIGHBOURS, but this failure is a wrong value, which may be a bug
    NONE = auto()


class Resemblance(NamedTuple):
    """How earlier failures are like this one. Unlike a match of `analysis.matching`, it excuses nothing."""

    likeness: Likeness
    clue: Clue | None = None


def closest_resemblance(
    failure: Precedent, own: Sequence[Precedent], others: Sequence[Precedent]
) -> Resemblance:
    """`own` are the test's failures that came and went, and `others` are other tests'. Both are in order."""
    error = failure.error
    same = [earlier for earlier in own if error.is_same_in_one_test(earlier.error)]
    if same:
        words = f"It has failed this way {_times(same)} {_elsewhere(failure)}, and then passed."
        return _resemblance(Likeness.SAME_TEST, words, same)
    if not error.has_test:
        return Resemblance(Likeness.NONE)

    same = [earlier for earlier in others if error.is_same_in_any_test(earlier.error)]
    if same:
        likeness = Likeness.SAME_CHECK if error.suggests_wrong_value else Likeness.SAME_ERROR
        return _resemblance_to_other_tests(likeness, "The same error hit", same, failure)
    return _same_trouble(failure, own, others) or _other_error(failure, own, others)


def _same_trouble(
    failure: Precedent, own: Sequence[Precedent], others: Sequence[Precedent]
) -> Resemblance | None:
    trouble = failure.error.trouble
    if not trouble:
        return None
    similar = [earlier for earlier in own if earlier.error.trouble == trouble]
    if similar:
        words = f"It looks like {trouble}, which this test has had {_times(similar)} before."
        return _resemblance(Likeness.SAME_TROUBLE, words, similar)
    similar = [earlier for earlier in others if earlier.error.trouble == trouble]
    if similar:
        start = f"It looks like {trouble}, which also hit"
        return _resemblance_to_other_tests(Likeness.SAME_TROUBLE, start, similar, failure)
    return None


def _other_error(failure: Precedent, own: Sequence[Precedent], others: Sequence[Precedent]) -> Resemblance:
    """Look for signs that the test, or its neighbours, fail now and then."""
    # A wrong value shows where it is used, however far away it was made, so even a flaky test may have found
    # a bug. Other errors show where they arise, so their trace tells more.
    likeness = Likeness.OTHER_ERROR if failure.error.suggests_wrong_value else Likeness.FLAKY_NEIGHBOURS
    if own:
        words = f"It has failed in other ways {_times(own)} {_elsewhere(failure)}, and then passed."
        return _resemblance(likeness, words, own)
    in_suite = [earlier for earlier in others if earlier.suite == failure.suite]
    if failure.suite and in_suite:
        return _resemblance_to_other_tests(
            likeness, "In its class or file, other errors hit", in_suite, failure
        )
    if failure.package and not failure.error.suggests_wrong_value:
        in_package = [earlier for earlier in others if earlier.package == failure.package]
        if in_package:
            return _resemblance_to_other_tests(
                likeness, "In its package, other errors hit", in_package, failure
            )
    return Resemblance(Likeness.NONE)


def _resemblance(likeness: Likeness, words: str, precedents: Sequence[Precedent]) -> Resemblance:
    links = links_to_jobs([precedent.job for precedent in precedents])
    return Resemblance(likeness, Clue(words, links=links))


def _times(precedents: Sequence[Precedent]) -> str:
    runs = {precedent.job.run for precedent in precedents}
    return "once" if len(runs) == 1 else count(len(runs), "time")


def _elsewhere(failure: Precedent) -> str:
    return "before" if failure.job.is_tracked else "without this change"


def _resemblance_to_other_tests(
    likeness: Likeness, start: str, precedents: Sequence[Precedent], failure: Precedent
) -> Resemblance:
    """The clue goes on from `start`, as in "… test_pay and 2 more tests in the 12 days before this run."."""
    tests = {precedent.test for precedent in precedents}
    days = int((failure.job.attempt_finished - precedents[0].job.finished) // DAY) + 1
    period = "day" if days == 1 else count(days, "day")
    words = f"{start} {first_of_tests(len(tests))} in the {period} before this run."
    # The first link leads to the latest job, so we name a test that failed there.
    latest = max(precedents, key=lambda precedent: (precedent.job.order, precedent.test_name))
    links = links_to_jobs([precedent.job for precedent in precedents])
    return Resemblance(likeness, Clue(words, links=links, test=one_line(latest.test_name)))
