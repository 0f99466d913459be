from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from dashboard.access import instance_view, is_admin, repository_view, visible_repositories
from dashboard.pages import charts
from dashboard.pages.addresses import address
from dashboard.pages.filters import Filters
from history.models import Repository
from history.queries.overview import overview_of, worst_repositories_first
from history.queries.results import recent_results
from ingest.github import progress
from verdicts.run_list import latest_red_run


@instance_view
@require_safe
def repositories(request: HttpRequest) -> HttpResponse:
    listed = worst_repositories_first(visible_repositories(request))
    if not listed and is_admin(request):
        return redirect("start")
    return render(request, "pages/repositories.html", {"listed": listed})


@repository_view
@require_safe
def overview(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = Filters(request.GET, repository)
    found = overview_of(filters.window)
    trend, runs = found.trend, partial(address, request, repository, "runs")
    results = recent_results(filters.scope, [each.test.pk for each in found.fix_first])
    context = {
        "repository": repository,
        "filters": filters,
        "overview": found,
        "red_run": latest_red_run(filters.scope),
        "github": progress.status(repository),
        "fix_first": [(each, results[each.test.pk]) for each in found.fix_first],
        "rate_chart": charts.rate_over_time(trend.steps, trend.flaky_runs, partial(runs, verdict="flaky")),
        "verdict_chart": charts.runs_by_verdict(trend.steps, trend.by_verdict, runs),
    }
    return render(request, "pages/overview.html", context)
