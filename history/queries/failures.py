"""Loads failures for lists, and gives each a headline."""

from typing import TypeVar

from django.db.models import QuerySet

from analysis import results
from analysis.grouping.primary_trace import primary_trace
from analysis.wording import one_line
from history import packing
from history.models import Cluster, Failure, Test

TestOrCluster = TypeVar("TestOrCluster", Test, Cluster)

_LONGEST_HEADLINE = 180


def with_context(failures: QuerySet[Failure]) -> QuerySet[Failure]:
    """Also load each failure's job, run, pull request, test and cluster."""
    return failures.select_related("job__attempt__run__pull", "test__joined_to", "fingerprint__cluster")


def with_first_failure(subjects: QuerySet[TestOrCluster]) -> QuerySet[TestOrCluster]:
    """Also load each one's first failure and its run, but not that failure's long texts."""
    return subjects.select_related("first_failure__job__attempt__run__pull").defer(
        "first_failure__packed_text", "first_failure__packed_excerpt", "first_failure__explanation"
    )


def latest_failures(failures: QuerySet[Failure], limit: int) -> list[Failure]:
    # Sorting the ids alone keeps the joins to the few rows that are wanted.
    ids = list(failures.order_by("-at", "-pk").values_list("pk", flat=True)[:limit])
    return list(with_context(Failure.objects.filter(pk__in=ids)).order_by("-at", "-pk"))


def headline(failure: Failure) -> str:
    """Return the error as this very failure printed it, on one line.

    Its fingerprint's title masks the values, but `0 == 40` in place of the usual `10 == 40` is worth seeing.
    """
    # `failure.as_read` would cost a query, because lists of failures leave the excerpt unloaded.
    output = packing.unpack_json(failure.packed_text)
    trace = primary_trace(results.Failure(None, results.Cause(failure.cause), **output))
    message = one_line(trace.message, _LONGEST_HEADLINE)
    if not message:
        return failure.fingerprint.title
    exception = trace.exception.rpartition(".")[2]
    if exception:
        return shorten(f"{exception}: {message}", _LONGEST_HEADLINE)
    return message


def shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[:length]}…"
