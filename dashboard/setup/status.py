"""A repository's Status page."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from analysis.stats.enums import MOST_URGENT_FIRST
from analysis.wording import count
from dashboard.access import is_admin, repository_view
from dashboard.status import QUEUES, fetch_again, parked_items, status_of
from history.backtest import LaterOutcome, backtest
from history.models import Repository

SHOWN = 20  # rows in each list


@repository_view
@require_safe
def page(request: HttpRequest, repository: Repository) -> HttpResponse:
    # Their errors are about the server, so anonymous readers get only the count.
    boxes = QUEUES if request.user.is_authenticated else {}
    parked = {box: parked_items(repository, box, with_shared=is_admin(request)) for box in boxes}
    context = {
        "repository": repository,
        "status": status_of(repository),
        "refused": repository.refused_files.order_by("-pk")[:SHOWN],
        "parked": [
            (box, item) for box, items in parked.items() for item in items.order_by("-parked_at")[:SHOWN]
        ],
        "interventions": repository.automation_events.select_related("run").order_by("-at")[:SHOWN],
    }
    return render(request, "setup/status.html", context)


@repository_view
@require_safe
def intake(request: HttpRequest, repository: Repository) -> HttpResponse:
    """The top of the page, which refreshes itself while there is work."""
    return render(request, "setup/intake.html", {"repository": repository, "status": status_of(repository)})


@repository_view(writes=True)  # it reads the whole history, which is more than a stranger may ask for
@require_safe
def run_backtest(request: HttpRequest, repository: Repository) -> HttpResponse:
    result = backtest(repository)
    rows = []
    for verdict in MOST_URGENT_FIRST:
        counts = [result.count(verdict, outcome=outcome) for outcome in LaterOutcome]
        if any(counts):
            rows.append((verdict, counts))
    context = {"repository": repository, "backtest": result, "rows": rows}
    return render(request, "setup/backtest.html", context)


@repository_view(writes=True)
@require_POST
def retry_parked(request: HttpRequest, repository: Repository) -> HttpResponse:
    """One item, named as BOX:ID, or else all."""
    wanted, _, pk = request.POST.get("item", "").partition(":")
    if wanted and not (wanted in QUEUES and pk.isdecimal() and len(pk) < 19):
        raise Http404
    retried = 0
    for box in [wanted] if wanted else QUEUES:
        items = parked_items(repository, box, with_shared=is_admin(request))
        if wanted:
            items = items.filter(pk=pk)
        retried += items.retry()
    messages.success(request, f"{count(retried, 'item')} will be tried again.")
    return _back(repository)


@repository_view(writes=True)
@require_POST
def retry_file(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    fetch_again(get_object_or_404(repository.refused_files.filter(payload__isnull=False), pk=pk))
    messages.success(request, "The file will be fetched again.")
    return _back(repository)


def _back(repository: Repository) -> HttpResponse:
    return redirect("status", repository.owner, repository.name)
