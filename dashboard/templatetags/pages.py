"""Links within a repository."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.urls import NoReverseMatch, reverse

register = template.Library()

TABS = {
    "overview": "Overview",
    "tests": "Tests",
    "clusters": "Clusters",
    "runs": "Runs",
    "lookup": "Look up",
    "quarantine": "Quarantine",
    "status": "Status",
    "settings": "Settings",
}


@register.simple_tag(takes_context=True)
def link(context: Context, page: str, *args: object, **query: object) -> str:
    """A page of this repository, under the period, branch and workflow that are in force."""
    repository, given = context["repository"], context["request"].GET
    wanted = {name: given.get(name) for name in ("days", "branch", "workflow")} | query
    path = reverse(page, args=[repository.owner, repository.name, *args])
    encoded = urlencode({name: value for name, value in wanted.items() if value})
    return f"{path}?{encoded}" if encoded else path


@register.inclusion_tag("pages/parts/navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    section = "".join(context["request"].path.split("/")[4:5]) or "overview"
    tabs = []
    for page, label in TABS.items():
        try:
            tabs.append({"label": label, "url": link(context, page), "is_current": page == section})
        except NoReverseMatch:
            continue
    return {"tabs": tabs}
