"""The list of clusters, and a cluster's page."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages import charts, triage
from dashboard.pages.filters import ClusterFilters, Filters
from dashboard.pages.page_urls import page_url
from history.models import Cluster, Repository
from history.queries import insights, similar
from history.queries.clusters import resolve_cluster
from history.queries.clusters_detail import list_tests_hit, load_cluster_detail
from history.queries.clusters_list import list_clusters
from history.queries.failure_output import load_failure_output
from history.queries.grouping_reasons import explain_grouping
from history.queries.list_filters import PAGE_SIZE
from verdicts.brief import write_brief


@repository_view
@require_safe
def cluster_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = ClusterFilters(request.GET, repository)
    count, rows = list_clusters(filters.stats, filters.search, filters.offset, PAGE_SIZE)
    context = {"repository": repository, "filters": filters, "rows": rows, "pager": filters.pager(count)}
    return render(request, "pages/clusters.html", context)


@repository_view
@require_safe
def cluster_detail(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    cluster = _resolve_or_404(repository, pk)
    if cluster.pk != pk:
        # The redirect isn't permanent, because a merge can be undone.
        return redirect(page_url(request, repository, "cluster", cluster.pk))
    filters = Filters(request.GET, repository)
    detail = load_cluster_detail(filters.stats, cluster)
    output = None
    if detail.latest_failures:
        output = load_failure_output(repository, detail.latest_failures[0])
    grouping = None
    if detail.member_count > 1:
        grouping = explain_grouping(cluster, [member.fingerprint for member in detail.members])
    runs_url = page_url(request, repository, "runs", cluster=pk)
    chart = charts.failures_over_time(
        detail.buckets, detail.counts.by_bucket, detail.flakes_by_bucket, runs_url
    )
    context = {
        "repository": repository,
        "filters": filters,
        "cluster": cluster,
        "detail": detail,
        "output": output,
        "grouping": grouping,
        "chart": chart,
        "similar": similar.to_cluster(cluster),
    }
    return render(request, "pages/cluster.html", context | triage.card_context(cluster))


@repository_view
@require_safe
def cluster_tests(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    cluster = _resolve_or_404(repository, pk)
    filters = Filters(request.GET, repository)
    total, hits = list_tests_hit(filters.stats, cluster, filters.offset, PAGE_SIZE)
    context = {
        "repository": repository,
        "filters": filters,
        "cluster": cluster,
        "hits": hits,
        "pager": filters.pager(total),
    }
    return render(request, "pages/cluster_tests.html", context)


@repository_view
@require_safe
def cluster_insights(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """Render the slow part of a cluster's page, which htmx fetches once the rest is on screen."""
    cluster = _resolve_or_404(repository, pk)
    filters = Filters(request.GET, repository)
    context = {
        "repository": repository,
        "filters": filters,
        "subject": cluster,
        "insights": insights.of_cluster(cluster, filters.scope),
    }
    return render(request, "pages/parts/insights.html", context)


@repository_view
@require_safe
def cluster_brief(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """As plain text, which a browser shows rather than downloads."""
    return HttpResponse(write_brief(_resolve_or_404(repository, pk)), "text/plain; charset=utf-8")


def _resolve_or_404(repository: Repository, pk: int) -> Cluster:
    cluster = resolve_cluster(repository, pk)
    if cluster is None:
        raise Http404
    return cluster
