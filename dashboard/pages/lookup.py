"""The page on which a person pastes a failure, to see whether it has happened before."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.access import repository_view
from dashboard.lookup_answers import answer_to
from dashboard.pages.page_urls import page_url
from history.models import Repository
from history.queries.lookup import look_up
from history.queries.lookup_targets import Target


class LookupForm(forms.Form):
    text = forms.CharField(
        label="A trace, a piece of a log, or a run's address",
        max_length=200_000,
        widget=forms.Textarea({"rows": 8, "class": "paste", "spellcheck": "false"}),
    )


@repository_view
@require_http_methods(["GET", "HEAD", "POST"])
def lookup(request: HttpRequest, repository: Repository) -> HttpResponse:
    """This view only reads, but takes a POST: a trace is too long for a URL, and may hold secrets."""
    form = LookupForm(request.POST if request.method == "POST" else None, label_suffix="")
    context = {"repository": repository, "form": form}
    if not form.is_valid():
        return render(request, "pages/lookup.html", context)

    result = look_up(repository, form.cleaned_data["text"])
    if result.target:
        return redirect(_page_of(request, repository, result.target))
    answers = [(match, answer_to(match)) for match in result.failures]
    return render(request, "pages/lookup.html", context | {"result": result, "answers": answers})


def _page_of(request: HttpRequest, repository: Repository, target: Target) -> str:
    if target.commit:
        return page_url(request, repository, "runs", q=target.commit, days="all", branch="", workflow="")
    if target.run:
        url = page_url(request, repository, "run", target.run.key)
        if target.job:
            return f"{url}#job-{target.job.pk}"
        if target.attempt:
            return f"{url}#attempt-{target.attempt}"
        return url
    if target.pull:
        return page_url(request, repository, "pull", target.pull.number)
    if target.test:
        return page_url(request, repository, "test", target.test.pk)
    if target.cluster:
        return page_url(request, repository, "cluster", target.cluster.pk)
    if target.failure:
        return page_url(request, repository, "failure", target.failure.pk)
    raise ValueError("The target names nothing.")
