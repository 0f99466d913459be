"""Deleting a repository from its Settings page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard.access import repository_view
from dashboard.audit import log_change
from history.models import Repository
from ingest.deletion import start_deletion


@repository_view(admin=True)
@require_POST
def delete(request: HttpRequest, repository: Repository) -> HttpResponse:
    if request.POST.get("name", "").strip().lower() != repository.full_name.lower():
        messages.error(request, f"Nothing was deleted: type {repository.full_name} to confirm.")
        return redirect("settings", repository.owner, repository.name)
    start_deletion(repository)
    log_change(request, "A repository was deleted", repository=repository.full_name)
    messages.success(
        request, f"{repository.full_name} is deleted. Its history is being removed in the background."
    )
    return redirect("repositories")
