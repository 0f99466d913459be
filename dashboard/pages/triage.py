"""The views that triage a test or a cluster, and the list of quarantined tests."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.access import repository_view, signed_in_user
from dashboard.pages.issues import issue_rows
from dashboard.pages.page_urls import page_url
from dashboard.pages.quarantine_forms import ExtendQuarantineForm, QuarantineForm, ReleaseForm
from dashboard.pages.triage_forms import (
    ActionForm,
    FixForm,
    IssueForm,
    JoinForm,
    KeepApartForm,
    MergeForm,
    NeverExcuseForm,
    NoteForm,
    RenameForm,
    SplitForm,
)
from history import triage
from history.models import Cluster, Repository, Test
from history.queries.triage import are_quarantines_enforced, latest_actions

FormClass = type[ActionForm[Any]]

# The forms in a page's Triage card.
TEST_CARD_FORMS: list[FormClass] = [NoteForm, IssueForm, FixForm, NeverExcuseForm, JoinForm]
CLUSTER_CARD_FORMS: list[FormClass] = [RenameForm, NoteForm, IssueForm, FixForm, NeverExcuseForm, MergeForm]
# All the forms that can be posted.
TEST_FORMS: list[FormClass] = [
    *TEST_CARD_FORMS,
    QuarantineForm,
    ExtendQuarantineForm,
    ReleaseForm,
    KeepApartForm,
]
CLUSTER_FORMS: list[FormClass] = [*CLUSTER_CARD_FORMS, SplitForm]


@repository_view(writes=True)
@require_http_methods(["GET", "HEAD", "POST"])
def triage_test(request: HttpRequest, repository: Repository, pk: int, action: str) -> HttpResponse:
    test = get_object_or_404(repository.tests, pk=pk)
    form_class = _form_class_or_404(action, TEST_FORMS)
    return _handle_form(request, repository, test, form_class, page_url(request, repository, "test", pk))


@repository_view(writes=True)
@require_http_methods(["GET", "HEAD", "POST"])
def triage_cluster(request: HttpRequest, repository: Repository, pk: int, action: str) -> HttpResponse:
    cluster = get_object_or_404(repository.clusters, pk=pk)
    form_class = _form_class_or_404(action, CLUSTER_FORMS)
    return _handle_form(
        request, repository, cluster, form_class, page_url(request, repository, "cluster", pk)
    )


@repository_view(writes=True)
@require_POST
def undo(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    action = get_object_or_404(repository.triage_actions, pk=pk)
    try:
        triage.undo(action, by=signed_in_user(request).username)
        messages.success(request, f"Undone: {action.summary[:300]}.")
    except triage.TriageError as error:
        messages.error(request, str(error)[:500])
    if action.test_id:
        return redirect(page_url(request, repository, "test", action.test_id))
    return redirect(page_url(request, repository, "cluster", action.cluster_id))


@repository_view
@require_safe
def quarantine_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    rows = triage.quarantine_list(repository)
    overdue_rows = [row for row in rows if row.is_overdue]
    context = {
        "repository": repository,
        "rows": rows,
        "overdue": len(overdue_rows),
        "is_enforced": are_quarantines_enforced(repository),
    }
    return render(request, "pages/quarantine.html", context)


def card_context(subject: Test | Cluster) -> dict[str, Any]:
    """Return the template context for the Triage card of a test's or a cluster's page."""
    if isinstance(subject, Test):
        page = "triage-test"
        form_classes = TEST_CARD_FORMS
        partial_fixes = {}
    else:
        page = "triage-cluster"
        form_classes = CLUSTER_CARD_FORMS
        partial_fixes = subject.partial_fixes()
    return {
        "subject": subject,
        "triage_page": page,
        "forms": [form_class(subject) for form_class in form_classes],
        "partial_fixes": partial_fixes,
        "issue_rows": issue_rows(subject),
        "actions": latest_actions(subject),
    }


def _form_class_or_404(slug: str, form_classes: list[FormClass]) -> FormClass:
    for form_class in form_classes:
        if form_class.slug == slug:
            return form_class
    raise Http404


def _handle_form(
    request: HttpRequest,
    repository: Repository,
    subject: Test | Cluster,
    form_class: FormClass,
    back_url: str,
) -> HttpResponse:
    """Carry out a posted form and go back. Otherwise show the form on its own page, with what was typed."""
    form = form_class(subject, request.POST if request.method == "POST" else None)
    action = form.submit(by=signed_in_user(request).username)
    if action:
        messages.success(request, f"{action.summary[:300]}.")
        return redirect(back_url)
    context = {"repository": repository, "form": form, "subject": subject, "back": back_url}
    return render(request, "pages/triage.html", context, status=400 if form.is_bound else 200)
