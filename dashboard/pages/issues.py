"""The button that opens a GitHub issue for a flake."""

from typing import NamedTuple

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.access import repository_view, signed_in_user
from dashboard.pages.page_urls import page_url
from history import issues
from history.models import Cluster, Issue, Repository, Test
from history.queries.clusters import resolve_cluster

CAUSES_SHOWN = 5


class IssueRow(NamedTuple):
    """One cause on the Triage card."""

    cluster_id: int
    error: str
    tests: int
    issue: Issue | None
    linked_url: str  # of an issue that isn't ours


def issue_rows(subject: Test | Cluster) -> list[IssueRow]:
    if not issues.is_on(subject.repository):
        return []
    rows = []
    for tracked in issues.causes_of(subject)[:CAUSES_SHOWN]:
        mode = tracked.cause.main_mode
        linked_url = "" if tracked.issue else tracked.linked_url()
        if linked_url and linked_url == subject.issue_url:
            continue  # the card shows the subject's own link anyway
        test_count = len(tracked.cause.present.test_ids)
        rows.append(IssueRow(mode.cluster_id, mode.error, test_count, tracked.issue, linked_url))
    return rows


@repository_view(writes=True)
@require_POST
def open_issue(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    cluster = resolve_cluster(repository, pk)
    if cluster is None:
        raise Http404
    try:
        issues.request_issue(cluster, by=signed_in_user(request).username)
        messages.success(request, "The issue is being opened on GitHub. Reload in a moment for its link.")
    except issues.IssueError as error:
        messages.error(request, str(error)[:500])
    test_id = request.POST.get("test", "")
    if test_id.isascii() and test_id.isdecimal():
        return redirect(page_url(request, repository, "test", test_id))
    return redirect(page_url(request, repository, "cluster", cluster.pk))
