"""Adds up the reported repeats of a test on a commit, for the test's page and the comment."""

from dataclasses import dataclass

from django.db.models import Max, Sum

from analysis.repeats.luck import CommitRepeats, Place
from analysis.stats.rates import Rate
from history.models import Failure, RepeatReport, Repository, Test

COMMITS_SHOWN = 3  # of one test
TESTS_SHOWN = 5  # of one commit


@dataclass(frozen=True)
class ReportedRepeats:
    test: Test
    counts: CommitRepeats
    latest: RepeatReport


def repeats_of_test(test: Test) -> list[ReportedRepeats]:
    """Return those on the commits that were reported last, the latest first."""
    reports = RepeatReport.objects.filter(test__in=test.all_ids())
    commits = reports.values("sha").annotate(latest=Max("pk")).order_by("-latest")
    return [repeats_on(test, commit["sha"]) for commit in commits[:COMMITS_SHOWN]]


def repeats_of_commit(repository: Repository, sha: str) -> list[ReportedRepeats]:
    """Return those of a few tests. Tests that failed come first, so that they are never the ones left out."""
    reports = repository.repeat_reports.filter(sha=sha).select_related("test__joined_to")
    tests = dict.fromkeys(report.test.current for report in reports.order_by("-failed", "-not_run", "pk"))
    return [repeats_on(test, sha) for test in list(tests)[:TESTS_SHOWN]]


def repeats_on(test: Test, sha: str) -> ReportedRepeats:
    """The test must have a report on this commit."""
    test_ids = test.all_ids()
    of_test = RepeatReport.objects.filter(test__in=test_ids)
    reports = list(of_test.filter(sha=sha).order_by("pk"))
    places = frozenset(Place(report.place) for report in reports)

    alike = of_test.filter(place__in=places).exclude(sha=sha)
    on_flaky_commits = alike.filter(sha__in=alike.filter(flakes__gt=0).values("sha"))
    sums = on_flaky_commits.aggregate(
        all_flakes=Sum("flakes", default=0), runs=Sum("passed", default=0) + Sum("failed", default=0)
    )
    failures_in_ci = Failure.objects.counted().filter(test__in=test_ids, job__attempt__run__sha=sha)
    latest = reports[-1]
    counts = CommitRepeats(
        sha=sha,
        passed=sum(report.passed for report in reports),
        failed=sum(report.failed for report in reports),
        not_run=sum(report.not_run for report in reports),
        places=places,
        old_rate=Rate(latest.old_flakes, latest.old_runs),
        reproduced=Rate(sums["all_flakes"], sums["runs"]),
        has_failed_in_ci=failures_in_ci.exists(),
    )
    return ReportedRepeats(test, counts, latest)
