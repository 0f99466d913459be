"""A repository's overview."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages import charts
from dashboard.pages.filters import Filters
from dashboard.pages.page_urls import page_url
from dashboard.pages.tests import with_recent_results
from history.models import Repository
from history.queries.blind_spots import blind_spots_for_newcomers
from history.queries.overview import load_overview
from ingest.github import progress
from verdicts.run_list import latest_red_run


@repository_view
@require_safe
def repository_overview(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = Filters(request.GET, repository)
    overview = load_overview(filters.stats)
    trend = overview.trend
    top_tests = [cause.top_test for cause in overview.causes]
    runs_url = page_url(request, repository, "runs")
    flaky_runs_url = page_url(request, repository, "runs", verdict="flaky")
    context = {
        "repository": repository,
        "filters": filters,
        "overview": overview,
        "red_run": latest_red_run(filters.scope),
        "github": progress.status(repository),
        "blind_spots": blind_spots_for_newcomers(repository),
        "fix_first": list(zip(overview.causes, with_recent_results(filters.scope, top_tests), strict=True)),
        "rate_chart": charts.rate_over_time(
            trend.buckets, trend.flaky_runs, trend.lead_in_rates, flaky_runs_url
        ),
        "verdict_chart": charts.runs_by_verdict(trend.buckets, trend.by_verdict, runs_url),
    }
    return render(request, "pages/overview.html", context)
