"""Builds the URLs of a repository's pages."""

from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from history.models import Repository

# The filters that stay in force from one page to the next.
_KEPT_PARAMETERS = ("days", "since", "until", "branch", "workflow")


def page_url(request: HttpRequest, repository: Repository, page: str, *args: object, **query: object) -> str:
    """Return a page's URL, with the request's period, branch and workflow. An empty value is left out."""
    kept = {name: request.GET.get(name) for name in _KEPT_PARAMETERS}
    if "days" in query:
        # The dates would take its place.
        del kept["since"], kept["until"]
    parameters = {}
    for name, value in (kept | query).items():
        if value:
            parameters[name] = value
    path = reverse(page, args=[repository.owner, repository.name, *args])
    if not parameters:
        return path
    return f"{path}?{urlencode(parameters)}"
