"""The page on which a person pastes a failure, to see whether it has happened before."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from dashboard.access import repository_view
from dashboard.pages.page_urls import page_url
from history.models import Repository
from history.queries.lookup import look_up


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
    if result.run:
        return redirect(page_url(request, repository, "run", result.run.key))
    if result.pull:
        return redirect(page_url(request, repository, "pull", result.pull.number))
    if result.test:
        return redirect(page_url(request, repository, "test", result.test.pk))
    if result.commit:
        url = page_url(request, repository, "runs", q=result.commit, days="all", branch="", workflow="")
        return redirect(url)
    return render(request, "pages/lookup.html", context | {"result": result})
