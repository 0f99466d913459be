"""Finds a test in the reports of a few jobs. Nothing else among the queries opens reports."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from history.expressions import Among
from history.models import Report
from history.packing import Ints, Tries

# A job with more has a report for each class or module, and the test's keeps its name from job to job.
FEW_REPORTS = 4
MOST_SEARCHED = 500  # reports of one job, to learn that name
MOST_CASES = 3_000_000  # opened for one question: some 30 ms


class Found(NamedTuple):
    job: int
    tries: Tries
    places: Ints  # of the test's tries; not empty


class _Listed(NamedTuple):
    pk: int
    name: str  # without its directory
    cases: int


def find_in_reports(jobs: Sequence[int], test_ids: Collection[int], *, with_logs: bool) -> Iterator[Found]:
    """At most one for each job, and none for those past `MOST_CASES`. `test_ids` are one test's names."""
    reports = Report.objects.filter(Among("job", jobs), cases__gt=0).order_by("is_log", "pk")
    rows = (reports if with_logs else reports.filter(is_log=False)).values_list("job", *_Listed._fields)
    by_job: dict[int, list[_Listed]] = {job: [] for job in jobs}
    for job, pk, name, cases in rows:
        by_job[job].append(_Listed(pk, name.rpartition("/")[2], cases))
    crowded = next((own for own in by_job.values() if len(own) > FEW_REPORTS), [])
    usual = _name_of_holder(crowded[:MOST_SEARCHED], test_ids) if crowded else None
    chosen, cases_left = [], MOST_CASES
    for own in by_job.values():
        likely = [each for each in own if len(own) <= FEW_REPORTS or each.name == usual][:FEW_REPORTS]
        chosen += [each.pk for each in likely]
        if (cases_left := cases_left - sum(each.cases for each in likely)) <= 0:
            break
    seen = set()
    for _, found in _holding(chosen, test_ids):
        if found.job not in seen:
            seen.add(found.job)
            yield found


def _name_of_holder(reports: list[_Listed], test_ids: Collection[int]) -> str | None:
    names = {each.pk: each.name for each in reports}
    return next((names[pk] for pk, _ in _holding(names, test_ids)), None)


def _holding(report_ids: Collection[int], test_ids: Collection[int]) -> Iterator[tuple[int, Found]]:
    reports = Report.objects.filter(Among("pk", report_ids)).order_by("is_log", "pk")
    for pk, job, packed in reports.values_list("pk", "job", "tries"):
        tries = Tries.unpack(packed)
        places = np.flatnonzero(are_among(tries.test_ids, test_ids))
        if len(places):
            yield pk, Found(job, tries, places)


def are_among(ids: Ints, few: Collection[int]) -> NDArray[np.bool_]:
    """As `np.isin`, whose preparations take longer than comparing with a few values."""
    return np.asarray(np.logical_or.reduce([ids == each for each in few]))
