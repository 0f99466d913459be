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
from history.queries.blind_spots import list_blind_spots

ROWS_SHOWN = 20  # in each list


@repository_view
@require_safe
def page(request: HttpRequest, repository: Repository) -> HttpResponse:
    parked = []
    # A parked item's error is about the server, so anonymous readers get only the count.
    if request.user.is_authenticated:
        for queue_name in QUEUES:
            items = parked_items(repository, queue_name, include_shared=is_admin(request))
            for item in items.order_by("-parked_at")[:ROWS_SHOWN]:
                parked.append((queue_name, item))
    context = {
        "repository": repository,
        "status": status_of(repository),
        "blind_spots": list_blind_spots(repository),
        "refused": repository.refused_files.order_by("-pk")[:ROWS_SHOWN],
        "parked": parked,
        "automation_events": repository.automation_events.select_related("run").order_by("-at")[:ROWS_SHOWN],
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
    lean_rows = []
    for score in result.leans:
        if score.outcomes:
            lean_rows.append((score, [score.outcomes[outcome] for outcome in LaterOutcome]))
    context = {"repository": repository, "backtest": result, "rows": rows, "lean_rows": lean_rows}
    return render(request, "setup/backtest.html", context)


@repository_view(writes=True)
@require_POST
def retry_parked(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Retry one parked item, which the form names like "inbox:12", or all of them if it names none."""
    chosen_queue, _, item_id = request.POST.get("item", "").partition(":")
    if chosen_queue:
        is_valid_id = item_id.isdecimal() and len(item_id) < 19  # a longer one overflows the column
        if chosen_queue not in QUEUES or not is_valid_id:
            raise Http404
        items = parked_items(repository, chosen_queue, include_shared=is_admin(request))
        retried = items.filter(pk=item_id).retry()
    else:
        retried = 0
        for queue_name in QUEUES:
            retried += parked_items(repository, queue_name, include_shared=is_admin(request)).retry()
    messages.success(request, f"{count(retried, 'item')} will be tried again.")
    return _redirect_to_status(repository)


@repository_view(writes=True)
@require_POST
def retry_file(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    can_be_fetched = repository.refused_files.filter(payload__isnull=False)
    fetch_again(get_object_or_404(can_be_fetched, pk=pk))
    messages.success(request, "The file will be fetched again.")
    return _redirect_to_status(repository)


def _redirect_to_status(repository: Repository) -> HttpResponse:
    return redirect("status", repository.owner, repository.name)
