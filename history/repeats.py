"""Stores reported repeats, and tells whether a failure on a laptop is the flake that CI sees."""

from enum import StrEnum

from django.db import transaction

from analysis import results
from analysis.grouping import Signature, compute_signature
from analysis.identity import as_other_runners_name_it
from analysis.stats.rates import Rate
from history import outbox
from history.models import FailureMode, RepeatReport, Repository, Test
from history.queries import insights, similar
from history.queries.scope import RunScope


class InCI(StrEnum):
    """What CI knows of a failure. It informs a person, and excuses nothing."""

    SAME = "same"  # the test flakes with this fingerprint
    ALIKE = "alike"  # the test flakes with another fingerprint of this cluster
    NOT_A_FLAKE = "not_a_flake"  # the test has failed this way, with no evidence of a flake
    OTHER = "other"  # the test flakes, but not this way
    UNKNOWN = "unknown"
    GENERIC = "generic"


def rate_in_ci(test: Test) -> Rate:
    """Return the rate of the test's commonest flake, while it lasted."""
    return insights.of_test(test, RunScope(test.repository, days=None)).rate_while_flaky or Rate(0, 0)


def store_report(report: RepeatReport) -> None:
    """Save the report, unless one with its key is stored, and have the comments on its commit updated."""
    report.old_flakes, report.old_runs = rate_in_ci(report.test)
    with transaction.atomic():
        RepeatReport.objects.bulk_create([report], ignore_conflicts=True)
        for pull in report.repository.pulls.filter(head_sha=report.sha, closed_at=None):
            outbox.pull_changed(pull)


def compare_with_ci(repository: Repository, failure: results.Failure) -> tuple[InCI, Test | None]:
    """Also return the stored test that failed, if CI knows it."""
    signature = compute_signature(failure)
    tests = _tests_named(repository, failure.test) if failure.test else []
    first_test = tests[0] if tests else None
    if signature.is_generic:
        return InCI.GENERIC, first_test
    return _compare(repository, signature, tests, first_test)


def _compare(
    repository: Repository, signature: Signature, tests: list[Test], first_test: Test | None
) -> tuple[InCI, Test | None]:
    match = similar.to_signature(repository, signature)
    modes = FailureMode.objects.filter(test__in=tests).select_related("fingerprint", "test")
    flaky_modes = []
    for mode in modes.order_by("-flakes", "pk"):
        if match.fingerprint and match.fingerprint.pk in mode.fingerprint_ids:
            return (InCI.SAME if mode.flakes else InCI.NOT_A_FLAKE), mode.test
        if mode.flakes:
            flaky_modes.append(mode)
    for mode in flaky_modes:
        if match.cluster and match.cluster.pk == mode.fingerprint.cluster_id:
            return InCI.ALIKE, mode.test
    if flaky_modes:
        return InCI.OTHER, flaky_modes[0].test
    return InCI.UNKNOWN, first_test


def _tests_named(repository: Repository, name: results.TestName) -> list[Test]:
    """A laptop's folders don't tell a test's root, so in a monorepo there may be several."""
    keys = [name.key, *(other.key for other in as_other_runners_name_it(name))]
    return [test.current for test in repository.tests.filter(key__in=keys).order_by("pk")]
