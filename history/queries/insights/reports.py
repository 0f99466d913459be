"""Finds a test in the reports of a few jobs. Nothing else among the queries opens reports."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from history.models import Report
from history.packing import Ints, Tries

# A job with more has a report for each class or module, and the test's keeps its name from job to job.
FEW_REPORTS = 4
MOST_SEARCHED = 500  # reports of one job, to learn that name


class Found(NamedTuple):
    job: int
    tries: Tries
    places: Ints  # of the test's tries; not empty


def find_in_reports(jobs: Sequence[int], test_ids: Collection[int], *, with_logs: bool) -> Iterator[Found]:
    """At most one for each job. `test_ids` are the names of one test."""
    reports = Report.objects.filter(job__in=jobs, cases__gt=0).order_by("is_log", "pk")
    by_job = defaultdict(list)
    for pk, job, name in (reports if with_logs else reports.filter(is_log=False)).values_list(
        "pk", "job", "name"
    ):
        by_job[job].append((pk, PurePosixPath(name).name))
    chosen = [pk for own in by_job.values() if len(own) <= FEW_REPORTS for pk, _ in own]
    if crowded := [by_job[job] for job in jobs if len(by_job[job]) > FEW_REPORTS]:
        searched = dict(crowded[-1][:MOST_SEARCHED])
        usual = next((searched[pk] for pk, _ in _holding(searched, test_ids)), None)
        chosen += [pk for own in crowded for pk in [pk for pk, name in own if name == usual][:FEW_REPORTS]]
    seen = set()
    for _, found in _holding(chosen, test_ids):
        if found.job not in seen:
            seen.add(found.job)
            yield found


def _holding(report_ids: Collection[int], test_ids: Collection[int]) -> Iterator[tuple[int, Found]]:
    reports = Report.objects.filter(pk__in=list(report_ids)).order_by("is_log", "pk")
    for pk, job, packed in reports.values_list("pk", "job", "tries"):
        tries = Tries.unpack(packed)
        places = np.flatnonzero(np.isin(tries.test_ids, list(test_ids)))
        if len(places):
            yield pk, Found(job, tries, places)
