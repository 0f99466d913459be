"""The first page: all the repositories that the visitor may read, with their totals."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from dashboard.access import instance_view, is_admin, visible_repositories
from dashboard.pages import charts, export
from dashboard.pages.period_filter import PeriodFilter
from history.queries.flake_costs import costs_by, load_flakes
from history.queries.repositories import AllRepositories
from ingest.staleness import staleness_of_all


@instance_view
@require_safe
def repository_list(request: HttpRequest) -> HttpResponse:
    filters = PeriodFilter(request.GET)
    figures = AllRepositories(visible_repositories(request), filters.days_chosen)
    if not figures.rows and is_admin(request):
        return redirect("start")
    buckets, rates = figures.trend()
    context = {
        "filters": filters,
        "figures": figures,
        "rows": figures.rows_with_trends(),
        "left_out": len(figures.rows) - len(figures.counted),
        "stale_by_id": staleness_of_all([row.repository for row in figures.rows]),
        "rate_chart": charts.rate_over_time(
            buckets, rates, figures.lead_in_rates(buckets), before=figures.before.rate
        ),
    }
    return render(request, "pages/repositories.html", context)


@instance_view
@require_safe
@export.refuses_bad_dates
def repository_list_csv(request: HttpRequest) -> HttpResponse:
    period = PeriodFilter(request.GET).days_chosen
    rows = AllRepositories(visible_repositories(request), period).rows
    flakes = load_flakes([row.repository for row in rows], period)
    return export.download("repositories.csv", export.repositories_csv(rows, costs_by("repository", flakes)))
