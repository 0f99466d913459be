"""The list of tests, its CSV export, and a test's page."""

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages import charts, export, triage
from dashboard.pages.filters import Filters, TestFilters
from dashboard.pages.page_urls import page_url
from history.matching.suggestions import suggest_old_names
from history.models import Repository, Test
from history.queries import insights
from history.queries.blind_spots import blind_spots_for_newcomers
from history.queries.date_buckets import DateBuckets
from history.queries.list_filters import PAGE_SIZE
from history.queries.recent_results import Result, load_grid, recent_results
from history.queries.repeats import repeats_of_test
from history.queries.scope import RunScope
from history.queries.tests_detail import load_mode_details, load_test_detail
from history.queries.tests_list import TestRow, iterate_tests, list_tests
from history.triage.quarantines import find_new_ways
from verdicts.brief import write_brief


@repository_view
@require_safe
def test_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = TestFilters(request.GET, repository)
    tests = list_tests(filters.stats, filters.search, filters.offset, PAGE_SIZE)
    context = {
        "repository": repository,
        "filters": filters,
        "state_counts": tests.states,
        "rows": with_recent_results(filters.scope, tests.items),
        "blind_spots": blind_spots_for_newcomers(repository),
        "has_tests": any(tests.states.values()) or bool(filters.search.text),
        "pager": filters.pager(tests.count),
    }
    return render(request, "pages/tests.html", context)


@repository_view
@require_safe
@export.refuses_bad_dates
def test_list_csv(request: HttpRequest, repository: Repository) -> StreamingHttpResponse:
    filters = TestFilters(request.GET, repository)
    filename = f"{repository.name}-tests.csv"
    if repository.is_simulated:
        filename = f"{repository.name}-tests-simulated.csv"
    return StreamingHttpResponse(
        export.csv_chunks(iterate_tests(filters.stats, filters.search)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(as_attachment=True, filename=filename)},
    )


@repository_view
@require_safe
def test_detail(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    test = _resolve_or_404(repository, pk)
    if test.pk != pk:
        return redirect(page_url(request, repository, "test", test.pk))
    filters = Filters(request.GET, repository)
    detail = load_test_detail(filters.stats, test)
    runs_url = page_url(request, repository, "runs", test=pk)
    context = {
        "repository": repository,
        "filters": filters,
        "test": test,
        "detail": detail,
        "mode_details": load_mode_details(test, detail.failure_modes),
        "new_ways": find_new_ways([detail.quarantine])[test.pk] if detail.quarantine else [],
        "suggested_old_names": suggest_old_names(test),
        "repeats": repeats_of_test(test),
        "grid": load_grid(test, filters.scope, filters.page_number),
        "rate_chart": charts.rate_over_time(detail.buckets, detail.rates, detail.lead_in_rates, runs_url),
    }
    return render(request, "pages/test.html", context | triage.card_context(test))


@repository_view
@require_safe
def test_insights(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """Render the slow part of a test's page, which htmx fetches once the rest is on screen."""
    test = _resolve_or_404(repository, pk)
    filters = Filters(request.GET, repository)
    its_insights = insights.of_test(test, filters.scope)
    duration_chart = None
    if its_insights.durations and its_insights.durations.over_time:
        buckets = DateBuckets.for_scope(filters.scope)
        runs_url = page_url(request, repository, "runs")
        rates = filters.stats.rates_by_bucket(test.pk, buckets)
        duration_chart = charts.duration_over_time(its_insights.durations.over_time, buckets, rates, runs_url)
    context = {
        "repository": repository,
        "filters": filters,
        "subject": test,
        "insights": its_insights,
        "duration_chart": duration_chart,
    }
    return render(request, "pages/test_insights.html", context)


@repository_view
@require_safe
def test_brief(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """As plain text, which a browser shows rather than downloads."""
    return HttpResponse(write_brief(_resolve_or_404(repository, pk)), "text/plain; charset=utf-8")


def with_recent_results(scope: RunScope, rows: list[TestRow]) -> list[tuple[TestRow, list[Result]]]:
    """Pair each row with its test's results in the latest runs."""
    results = recent_results(scope, [row.test.pk for row in rows])
    return [(row, results[row.test.pk]) for row in rows]


def _resolve_or_404(repository: Repository, pk: int) -> Test:
    test = repository.tests.resolve(pk)
    if test is None:
        raise Http404
    return test
