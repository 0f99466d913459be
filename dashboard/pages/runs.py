from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from dashboard.access import repository_view
from dashboard.pages.filters import PAGE_SIZE, RunFilters
from history.models import Repository
from history.queries.failures import as_printed, with_context
from history.queries.run import finding_of, interventions_in, story_of_pull, story_of_run
from history.queries.runs import newest_runs

FINDINGS_SHOWN = 30
FINDINGS_ON_REQUEST = 500


@repository_view
@require_safe
def runs(request: HttpRequest, repository: Repository) -> HttpResponse:
    filters = RunFilters(request.GET, repository)
    count, listed = newest_runs(filters.window, filters.search, filters.offset, PAGE_SIZE)
    context = {"repository": repository, "filters": filters, "runs": listed, "pager": filters.pager(count)}
    return render(request, "pages/runs.html", context)


@repository_view
@require_safe
def run(request: HttpRequest, repository: Repository, key: str) -> HttpResponse:
    story = story_of_run(repository, get_object_or_404(repository.runs.select_related("pull"), key=key))
    context = {
        "repository": repository,
        "story": story,
        "first": next(iter(story.findings), None),
        "interventions": interventions_in(story.run),
        "shown": FINDINGS_ON_REQUEST if request.GET.get("more") else FINDINGS_SHOWN,
    }
    return render(request, "pages/run.html", context)


@repository_view
@require_safe
def pull(request: HttpRequest, repository: Repository, number: int) -> HttpResponse:
    story = story_of_pull(repository, get_object_or_404(repository.pulls, number=number))
    return render(
        request, "pages/pull.html", {"repository": repository, "story": story, "shown": FINDINGS_SHOWN}
    )


@repository_view
@require_safe
def failure(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    found = get_object_or_404(with_context(repository.failures.all()), pk=pk)
    context = {
        "repository": repository,
        "failure": found,
        "finding": finding_of(repository, found),
        "printed": as_printed(repository, found),
    }
    return render(request, "pages/failure.html", context)


@repository_view
@require_safe
def failure_output(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    printed = as_printed(repository, get_object_or_404(with_context(repository.failures.all()), pk=pk))
    return render(request, "pages/failure_output.html", {"repository": repository, "printed": printed})
