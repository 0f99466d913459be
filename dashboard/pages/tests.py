from functools import partial

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages import charts, export, triage
from dashboard.pages.addresses import address
from dashboard.pages.filters import PAGE_SIZE, Filters, TestFilters
from history.models import Repository, Test
from history.queries import insights
from history.queries.periods import Steps
from history.queries.results import grid_of, recent_results
from history.queries.test import present_test, story_of_test
from history.queries.tests import every_test, list_tests


@repository_view
@require_safe
def tests(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = TestFilters(request.GET, repository)
    found = list_tests(filters.window, filters.search, filters.offset, PAGE_SIZE)
    results = recent_results(filters.scope, [each.test.pk for each in found.items])
    context = {
        "repository": repository,
        "filters": filters,
        "found": found,
        "rows": [(each, results[each.test.pk]) for each in found.items],
        "pager": filters.pager(found.count),
    }
    return render(request, "pages/tests.html", context)


@repository_view
@require_safe
def tests_csv(request: HttpRequest, repository: Repository) -> StreamingHttpResponse:
    filters = TestFilters(request.GET, repository)
    name = f"{repository.name}-tests{'-simulated' * repository.is_simulated}.csv"
    return StreamingHttpResponse(
        export.csv_lines(every_test(filters.window, filters.search)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


@repository_view
@require_safe
def test(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    found = _find(repository, pk)
    if found.pk != pk:
        return redirect(address(request, repository, "test", found.pk))
    filters = Filters(request.GET, repository)
    story = story_of_test(filters.window, found)
    runs = partial(address, request, repository, "runs", test=pk)
    context = {
        "repository": repository,
        "filters": filters,
        "test": found,
        "story": story,
        "grid": grid_of(found, filters.scope, skip=filters.page_number - 1),
        "rate_chart": charts.rate_over_time(story.steps, story.rates, runs),
        **triage.card(found),
    }
    return render(request, "pages/test.html", context)


@repository_view
@require_safe
def test_insights(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """The slow part of a test's page, which htmx fetches once the rest is on screen."""
    found, filters = _find(repository, pk), Filters(request.GET, repository)
    known = insights.of_test(found, filters.scope)
    runs = partial(address, request, repository, "runs")
    points = known.durations.over_time if known.durations else ()
    context = {
        "repository": repository,
        "filters": filters,
        "subject": found,
        "insights": known,
        "duration_chart": points and charts.duration_over_time(points, Steps.over(filters.scope), runs),
    }
    return render(request, "pages/test_insights.html", context)


def _find(repository: Repository, pk: int) -> Test:
    if found := present_test(repository, pk):
        return found
    raise Http404
