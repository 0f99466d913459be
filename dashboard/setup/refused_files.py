"""The Status page's list of files that couldn't be read."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from analysis.wording import count
from dashboard.access import repository_view
from history.models import Repository
from ingest.github import refetching, work
from ingest.github.handlers import RUN

ROWS_SHOWN = 20


def list_context(repository: Repository) -> dict[str, object]:
    """Return what `setup/refused_files.html` needs."""
    files = list(repository.refused_files.order_by("-pk")[:ROWS_SHOWN])
    keys_being_fetched = [file.key for file in files if file.is_being_fetched]
    failing = work.items_of(repository).filter(kind=RUN, key__in=keys_being_fetched).failing()
    errors_by_key = {}
    for item in failing:
        errors_by_key[item.key] = work.outage_message(item) or "There was an error."

    rows = []
    for file in files:
        rows.append((file, errors_by_key.get(file.key, "")))
    return {
        "refused": rows,
        "refused_total": repository.refused_files.count(),
        "is_fetching_again": bool(keys_being_fetched),
    }


@repository_view
@require_safe
def file_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    """The list alone, which refreshes itself while a file is being fetched again."""
    return render(request, "setup/refused_files.html", {"repository": repository} | list_context(repository))


@repository_view(writes=True)
@require_POST
def fetch_again(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    file = repository.refused_files.filter(pk=pk).first()
    if file is None:
        messages.info(request, "The list has changed since you opened it. Here it is as it stands.")
    elif file.payload is None:
        raise Http404  # uploads aren't kept
    else:
        refetching.request(file)
        messages.info(request, "We are fetching it again. It leaves the list below once it has been read.")
    return _redirect_to_status(repository)


@repository_view(writes=True)
@require_POST
def dismiss(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    """Take a file off the list, or with `and_older` all up to it. Its run still says that data is missing."""
    if "and_older" in request.POST:
        files = repository.refused_files.filter(pk__lte=pk)
    else:
        files = repository.refused_files.filter(pk=pk)
    dismissed, _ = files.delete()
    messages.success(request, f"Dismissed {count(dismissed, 'file')}. No run's answer has changed.")
    return _redirect_to_status(repository)


def _redirect_to_status(repository: Repository) -> HttpResponse:
    return redirect("status", repository.owner, repository.name)
