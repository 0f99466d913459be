"""A repository's Status page."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.access import is_admin, repository_view
from dashboard.setup import backtest, refused_files
from dashboard.status import QUEUES, failing_items, retry_all, status_of
from history.models import Repository
from history.queries.blind_spots import list_blind_spots
from ingest.github.handlers import LISTING, POLL, RUN
from work_queue.models import WorkItem

ROWS_SHOWN = 20  # in each list
_WORK_OF_KIND = {
    POLL: "Asking GitHub for new runs",
    LISTING: "Listing past runs",
    "files": "Reading an upload",
    "summarise": "Updating verdicts and figures",
    "pull": "Updating a pull request's comment or check",
}


@repository_view
@require_safe
def page(request: HttpRequest, repository: Repository) -> HttpResponse:
    context: dict[str, object] = {
        "blind_spots": list_blind_spots(repository),
        "automation_events": repository.automation_events.select_related("run").order_by("-at")[:ROWS_SHOWN],
    }
    context |= _intake_context(request, repository)
    context |= refused_files.list_context(repository)
    context |= backtest.card_context(repository)
    return render(request, "setup/status.html", context)


@repository_view
@require_safe
def intake(request: HttpRequest, repository: Repository) -> HttpResponse:
    """The top of the page, which refreshes itself while there is work or trouble."""
    return render(request, "setup/intake.html", _intake_context(request, repository))


def _intake_context(request: HttpRequest, repository: Repository) -> dict[str, object]:
    failing = []
    # An item's error is about the server, so anonymous readers get only the count.
    if request.user.is_authenticated:
        for queue_name in QUEUES:
            items = failing_items(repository, queue_name, include_shared=is_admin(request))
            for item in items.order_by("priority", "-pk")[:ROWS_SHOWN]:
                failing.append((queue_name, item, _describe_work(item)))
    return {"repository": repository, "status": status_of(repository), "failing": failing}


def _describe_work(item: WorkItem) -> str:
    """Say what the item is for, or return "" for the rarer kinds."""
    if item.kind == RUN:
        return f"Reading run {item.payload.get('id')}"
    return _WORK_OF_KIND.get(item.kind, "")


@repository_view(writes=True)
@require_POST
def retry(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Retry one failing item, which the form names like "inbox:12", or everything if it names none."""
    chosen_queue, _, item_id = request.POST.get("item", "").partition(":")
    if chosen_queue:
        is_valid_id = item_id.isdecimal() and len(item_id) < 19  # a longer one overflows the column
        if chosen_queue not in QUEUES or not is_valid_id:
            raise Http404
        failing_items(repository, chosen_queue, include_shared=is_admin(request)).filter(pk=item_id).retry()
    else:
        retry_all(repository, include_shared=is_admin(request))
    messages.info(request, "We are trying again. This page shows how it goes.")
    return redirect("status", repository.owner, repository.name)
