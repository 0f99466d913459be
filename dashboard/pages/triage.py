from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.access import repository_view, signed_in_user
from dashboard.pages import forms
from dashboard.pages.addresses import address
from history import triage
from history.models import Cluster, Repository, Test
from history.queries.triage import actions_on

_form_page = require_http_methods(["GET", "HEAD", "POST"])


@repository_view(writes=True)
@_form_page
def of_test(request: HttpRequest, repository: Repository, pk: int, action: str) -> HttpResponse:
    test = get_object_or_404(repository.tests, pk=pk)
    return _act(request, repository, test, forms.called(action, forms.OF_TESTS))


@repository_view(writes=True)
@_form_page
def of_cluster(request: HttpRequest, repository: Repository, pk: int, action: str) -> HttpResponse:
    cluster = get_object_or_404(repository.clusters, pk=pk)
    return _act(request, repository, cluster, forms.called(action, forms.OF_CLUSTERS))


@repository_view(writes=True)
@require_POST
def undo(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    action = get_object_or_404(repository.triage_actions, pk=pk)
    try:
        triage.undo(action, by=signed_in_user(request).username)
        messages.success(request, f"Undone: {action.summary[:300]}.")
    except triage.TriageError as refusal:
        messages.error(request, str(refusal)[:500])
    page, subject_id = ("test", action.test_id) if action.test_id else ("cluster", action.cluster_id)
    return redirect(address(request, repository, page, subject_id))


@repository_view
@require_safe
def quarantine(request: HttpRequest, repository: Repository) -> HttpResponse:
    held = triage.quarantine_list(repository)
    context = {"repository": repository, "held": held, "overdue": sum(each.is_overdue for each in held)}
    return render(request, "pages/quarantine.html", context)


def card(subject: Test | Cluster) -> dict[str, Any]:
    """The context of a page's Triage card."""
    is_test = isinstance(subject, Test)
    return {
        "subject": subject,
        "triage_page": "triage-test" if is_test else "triage-cluster",
        "forms": [form(subject) for form in (forms.TEST_CARD if is_test else forms.CLUSTER_CARD)],
        "actions": actions_on(subject),
    }


def _act(
    request: HttpRequest, repository: Repository, subject: Test | Cluster, kind: forms.Kind | None
) -> HttpResponse:
    """A refused form comes back on a page of its own, with what was typed."""
    if kind is None:
        raise Http404
    form = kind(subject, request.POST if request.method == "POST" else None)
    back = address(request, repository, "test" if isinstance(subject, Test) else "cluster", subject.pk)
    if done := form.apply(by=signed_in_user(request).username):
        messages.success(request, f"{done.summary[:300]}.")
        return redirect(back)
    context = {"repository": repository, "form": form, "subject": subject, "back": back}
    return render(request, "pages/triage.html", context, status=400 if form.is_bound else 200)
