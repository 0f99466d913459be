"""The Status page's backtest."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from analysis.stats.enums import MOST_URGENT_FIRST
from dashboard.access import repository_view
from history.backtest import Backtest, LaterOutcome
from history.models import Repository, StoredBacktest
from ingest.backtests import queued_backtest, schedule_backtest


def card_context(repository: Repository) -> dict[str, object]:
    """Return what `setup/backtest.html` needs."""
    # In this order, a backtest that ends in between is seen as running, and its result isn't missed.
    context: dict[str, object] = {"queued_backtest": queued_backtest(repository)}
    stored = StoredBacktest.objects.filter(repository=repository).first()
    if stored is None:
        return context

    result = Backtest.from_json(stored.content)
    verdict_rows = []
    for verdict in MOST_URGENT_FIRST:
        counts = [result.count(verdict, outcome=outcome) for outcome in LaterOutcome]
        if any(counts):
            verdict_rows.append((verdict, counts))
    lean_rows = []
    for score in result.leans:
        if score.outcomes:
            lean_rows.append((score, [score.outcomes[outcome] for outcome in LaterOutcome]))
    return context | {
        "backtest": result,
        "backtest_made_at": stored.made_at,
        "verdict_rows": verdict_rows,
        "lean_rows": lean_rows,
    }


@repository_view
@require_safe
def card(request: HttpRequest, repository: Repository) -> HttpResponse:
    """The card alone, which refreshes itself while the backtest runs."""
    return render(request, "setup/backtest.html", {"repository": repository} | card_context(repository))


@repository_view(writes=True)  # it reads the whole history, which is more than a stranger may ask for
@require_POST
def start(request: HttpRequest, repository: Repository) -> HttpResponse:
    schedule_backtest(repository)
    return redirect(reverse("status", args=[repository.owner, repository.name]) + "#backtest")
