"""Finds a test in the reports of a few jobs. No other query opens reports."""

from collections import defaultdict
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


class ReportWithTest(NamedTuple):
    report_id: int
    job_id: int
    tries: Tries  # of all the report's tests
    indexes: Ints  # of the test's own tries; not empty


class _ReportRow(NamedTuple):
    pk: int
    file_name: str
    cases: int


def find_in_reports(
    job_ids: Sequence[int], test_ids: Collection[int], *, with_logs: bool
) -> Iterator[ReportWithTest]:
    """Yield, for each job, the first report that has the test. `test_ids` are its ids under all its names.

    Jobs are taken in the order given, until their reports add up to `MOST_CASES`.
    """
    reports_by_job = _list_reports(job_ids, with_logs)
    usual_file_name = None
    for job_id in job_ids:
        if len(reports_by_job[job_id]) > FEW_REPORTS:
            usual_file_name = _name_of_report_with_test(reports_by_job[job_id], test_ids)
            break

    report_ids = []
    cases = 0
    for job_id in job_ids:
        reports = reports_by_job[job_id]
        if len(reports) > FEW_REPORTS:
            reports = [report for report in reports if report.file_name == usual_file_name]
        for report in reports[:FEW_REPORTS]:
            report_ids.append(report.pk)
            cases += report.cases
        if cases >= MOST_CASES:
            break

    jobs_done = set()
    for found in _open_reports(report_ids, test_ids):
        if found.job_id not in jobs_done:
            jobs_done.add(found.job_id)
            yield found


def _list_reports(job_ids: Sequence[int], with_logs: bool) -> defaultdict[int, list[_ReportRow]]:
    reports = Report.objects.filter(Among("job", job_ids), cases__gt=0).order_by("is_log", "pk")
    if not with_logs:
        reports = reports.filter(is_log=False)
    reports_by_job = defaultdict(list)
    for job_id, pk, path, cases in reports.values_list("job", "pk", "name", "cases"):
        reports_by_job[job_id].append(_ReportRow(pk, path.rpartition("/")[2], cases))
    return reports_by_job


def _name_of_report_with_test(reports: list[_ReportRow], test_ids: Collection[int]) -> str | None:
    file_names = {report.pk: report.file_name for report in reports[:MOST_SEARCHED]}
    for found in _open_reports(file_names, test_ids):
        return file_names[found.report_id]
    return None


def _open_reports(report_ids: Collection[int], test_ids: Collection[int]) -> Iterator[ReportWithTest]:
    """Yield those of the reports that have the test. Logs come last."""
    reports = Report.objects.filter(Among("pk", report_ids)).order_by("is_log", "pk")
    for pk, job_id, packed in reports.values_list("pk", "job", "tries"):
        tries = Tries.unpack(packed)
        indexes = np.flatnonzero(is_one_of(tries.test_ids, test_ids))
        if len(indexes):
            yield ReportWithTest(pk, job_id, tries, indexes)


def is_one_of(ids: Ints, few_ids: Collection[int]) -> NDArray[np.bool_]:
    """Return what `np.isin` does. Its preparations take longer than comparing with a few values."""
    matches = np.zeros(len(ids), bool)
    for wanted in few_ids:
        matches |= ids == wanted
    return matches
