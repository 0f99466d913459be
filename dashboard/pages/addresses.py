"""Addresses of a repository's pages."""

from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from history.models import Repository

_CARRIED = ("days", "branch", "workflow")


def address(request: HttpRequest, repository: Repository, page: str, *args: object, **query: object) -> str:
    """Keeps the period, branch and workflow that are in force. An empty value drops its name."""
    wanted = {name: request.GET.get(name) for name in _CARRIED} | query
    path = reverse(page, args=[repository.owner, repository.name, *args])
    encoded = urlencode({name: value for name, value in wanted.items() if value})
    return f"{path}?{encoded}" if encoded else path
