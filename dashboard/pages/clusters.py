from functools import partial

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.access import repository_view
from dashboard.pages import charts, triage
from dashboard.pages.addresses import address
from dashboard.pages.filters import PAGE_SIZE, ClusterFilters, Filters
from dashboard.pages.forms import Paste
from history.models import Cluster, Repository
from history.queries import insights, similar
from history.queries.clusters import list_clusters, present_cluster, story_of_cluster
from history.queries.failures import as_printed
from history.queries.lookup import look_up


@repository_view
@require_safe
def clusters(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = ClusterFilters(request.GET, repository)
    text, order = filters.value("q"), filters.value("sort", "runs")
    count, listed = list_clusters(filters.window, text, order, filters.offset, PAGE_SIZE)
    context = {"repository": repository, "filters": filters, "listed": listed, "pager": filters.pager(count)}
    return render(request, "pages/clusters.html", context)


@repository_view
@require_safe
def cluster(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    found = _find(repository, pk)
    if found.pk != pk:
        # Not for good: a merge can be undone.
        return redirect(address(request, repository, "cluster", found.pk))
    filters = Filters(request.GET, repository)
    story = story_of_cluster(filters.window, found)
    runs = partial(address, request, repository, "runs", cluster=pk)
    context = {
        "repository": repository,
        "filters": filters,
        "cluster": found,
        "story": story,
        "printed": as_printed(repository, story.latest[0]) if story.latest else None,
        "chart": charts.failures_over_time(story.steps, story.hits.series, story.flake_series, runs),
        "similar": similar.to_cluster(found),
        **triage.card(found),
    }
    return render(request, "pages/cluster.html", context)


@repository_view
@require_safe
def cluster_insights(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """The slow part of a cluster's page, which htmx fetches once the rest is on screen."""
    found, filters = _find(repository, pk), Filters(request.GET, repository)
    known = insights.of_cluster(found, filters.scope)
    context = {"repository": repository, "filters": filters, "subject": found, "insights": known}
    return render(request, "pages/parts/insights.html", context)


@repository_view
@require_http_methods(["GET", "HEAD", "POST"])
def lookup(request: HttpRequest, repository: Repository) -> HttpResponse:
    """It only reads, but is posted: a trace is too long for an address, and may hold secrets."""
    form = Paste(request.POST if request.method == "POST" else None, label_suffix="")
    found = look_up(repository, form.cleaned_data["text"]) if form.is_valid() else None
    if found and found.run:
        return redirect(address(request, repository, "run", found.run.key))
    if found and found.pull:
        return redirect(address(request, repository, "pull", found.pull.number))
    if found and found.test:
        return redirect(address(request, repository, "test", found.test.pk))
    if found and found.commit:
        everywhere = {"days": "all", "branch": "", "workflow": ""}
        return redirect(address(request, repository, "runs", q=found.commit, **everywhere))
    return render(request, "pages/lookup.html", {"repository": repository, "form": form, "found": found})


def _find(repository: Repository, pk: int) -> Cluster:
    if found := present_cluster(repository, pk):
        return found
    raise Http404
