"""The table by owner, and each owner's page. Their figures take a while, so they load after the page."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from dashboard.access import instance_view, visible_repositories
from dashboard.pages import charts, export
from dashboard.pages.period_filter import PeriodFilter
from history.models import Repository
from history.queries.flake_costs import count_pulls_blocked
from history.queries.owners import OwnerStats, owner_label
from history.queries.ownership import NO_OWNER, Ownership
from history.queries.repositories import counted_together
from ingest.staleness import staleness_of_all


@instance_view
@require_safe
def owner_table(request: HttpRequest) -> HttpResponse:
    """It also fills in the first page's count of pull requests, which comes from the same flakes."""
    filters = PeriodFilter(request.GET)
    repositories = _counted_repositories(request)
    stats = OwnerStats(Ownership(repositories), repositories, filters.days_chosen)
    context = {
        "filters": filters,
        "rows": stats.rows(),
        "repositories": repositories,
        "without_codeowners": sum(not repository.codeowners for repository in repositories),
        "has_runs": any(totals.runs for totals in stats.totals.values()),
        "had_runs_before": any(totals.runs for totals in stats.totals_before.values()),
        "pulls_blocked": count_pulls_blocked(stats.flakes),
        "pulls_blocked_before": count_pulls_blocked(stats.flakes_before),
    }
    return render(request, "pages/owner_table.html", context)


@instance_view
@require_safe
@export.refuses_bad_dates
def owner_table_csv(request: HttpRequest) -> HttpResponse:
    repositories = _counted_repositories(request)
    stats = OwnerStats(Ownership(repositories), repositories, PeriodFilter(request.GET).days_chosen)
    filename = "owners.csv"
    if any(repository.is_simulated for repository in repositories):
        filename = "owners-simulated.csv"
    return export.download(filename, export.owners_csv(stats.rows()))


@instance_view
@require_safe
def owner_page(request: HttpRequest, name: str) -> HttpResponse:
    owner = name.lower()
    # Looking for the name first spares parsing the files that don't have it.
    candidates = []
    for repository in _counted_repositories(request):
        if owner == NO_OWNER or owner.removeprefix("@") in repository.codeowners.lower():
            candidates.append(repository)
    ownership = Ownership(candidates)
    full_names = ownership.owners_called(owner)
    if len(full_names) == 1 and full_names[0] != owner:
        return redirect(reverse("owner", args=full_names, query=request.GET))
    repositories = _repositories_or_404(ownership, owner)
    context = {
        "filters": PeriodFilter(request.GET),
        "owner": owner,
        "label": owner_label(owner),
        "is_nobody": owner == NO_OWNER,
        "repositories": repositories,
        "stale_by_id": staleness_of_all(repositories),
    }
    return render(request, "pages/owner.html", context)


@instance_view
@require_safe
def owner_figures(request: HttpRequest, name: str) -> HttpResponse:
    owner = name.lower()
    filters = PeriodFilter(request.GET)
    repositories = _counted_repositories(request)
    ownership = Ownership(repositories)
    detail = OwnerStats(ownership, _repositories_or_404(ownership, owner), filters.days_chosen).detail(owner)
    before = detail.row.figures.comparison.before
    context = {
        "filters": filters,
        "detail": detail,
        "is_nobody": owner == NO_OWNER,
        "repositories": {repository.pk: repository for repository in repositories},
        "rate_chart": charts.rate_over_time(
            detail.buckets, detail.trend, detail.lead_in_rates, before=before
        ),
    }
    return render(request, "pages/owner_figures.html", context)


def _counted_repositories(request: HttpRequest) -> list[Repository]:
    return counted_together(list(visible_repositories(request)))


def _repositories_or_404(ownership: Ownership, owner: str) -> list[Repository]:
    repositories = ownership.repositories_of(owner)
    if not repositories:
        raise Http404
    return repositories
