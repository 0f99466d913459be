"""The list of runs, and the pages of a run, a pull request and a failure."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages.filters import RunFilters
from history.models import Repository
from history.queries.failure_output import load_failure_output
from history.queries.failures import with_context
from history.queries.list_filters import PAGE_SIZE
from history.queries.run_search import find_runs
from verdicts.flake_rates import describe_rate, load_flake_rates
from verdicts.run_detail import load_failure, load_pull, load_run
from verdicts.run_list import describe_runs
from verdicts.run_status import RunAssessment

FAILURES_SHOWN = 30
FAILURES_ON_REQUEST = 500
EARLIER_RUNS_SHOWN = 50
AUTOMATION_EVENTS_SHOWN = 20


@repository_view
@require_safe
def run_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = RunFilters(request.GET, repository)
    count, page = find_runs(filters.stats, filters.search, filters.offset, PAGE_SIZE)
    context = {
        "repository": repository,
        "filters": filters,
        "runs": describe_runs(repository, page),
        "pager": filters.pager(count),
    }
    return render(request, "pages/runs.html", context)


@repository_view
@require_safe
def run_detail(request: HttpRequest, repository: Repository, key: str) -> HttpResponse:
    detail = load_run(repository, get_object_or_404(repository.runs.select_related("pull"), key=key))
    context = {
        "repository": repository,
        "detail": detail,
        "flake_rates": _flake_rates(repository, detail.assessment),
        "most_urgent": next(iter(detail.groups), None),
        "automation_events": detail.run.automation_events.order_by("-at")[:AUTOMATION_EVENTS_SHOWN],
        "shown": FAILURES_ON_REQUEST if request.GET.get("more") else FAILURES_SHOWN,
    }
    return render(request, "pages/run.html", context)


@repository_view
@require_safe
def pull_detail(request: HttpRequest, repository: Repository, number: int) -> HttpResponse:
    detail = load_pull(repository, get_object_or_404(repository.pulls, number=number))
    context = {
        "repository": repository,
        "detail": detail,
        "flake_rates": _flake_rates(repository, detail.assessment),
        "earlier_runs": describe_runs(repository, detail.earlier_runs[:EARLIER_RUNS_SHOWN]),
        "shown": FAILURES_SHOWN,
    }
    return render(request, "pages/pull.html", context)


@repository_view
@require_safe
def failure_detail(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    failure = get_object_or_404(with_context(repository.failures.all()), pk=pk)
    context = {
        "repository": repository,
        "failure": failure,
        "group": load_failure(repository, failure),
        "output": load_failure_output(repository, failure),
    }
    return render(request, "pages/failure.html", context)


@repository_view
@require_safe
def failure_output(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    failure = get_object_or_404(with_context(repository.failures.all()), pk=pk)
    output = load_failure_output(repository, failure)
    return render(request, "pages/failure_output.html", {"repository": repository, "output": output})


def _flake_rates(repository: Repository, assessment: RunAssessment) -> dict[int, str]:
    """Return, by failure id, the sentence that stands beside a known flake."""
    rates = load_flake_rates(repository, assessment.blocking + assessment.recovered)
    return {failure_id: describe_rate(rate) for failure_id, rate in rates.items()}
