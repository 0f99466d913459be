"""Links within a repository, and to its home on GitHub."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from django import template
from django.template import Context
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard.access import is_admin
from dashboard.pages.addresses import address
from history.models import Run
from history.queries.results import Try

register = template.Library()

_TABS = {
    "overview": "Overview",
    "tests": "Tests",
    "clusters": "Clusters",
    "runs": "Runs",
    "lookup": "Look up",
    "quarantine": "Quarantine",
    "status": "Status",
    "settings": "Settings",
}
_SECTIONS = {"": "overview", "pulls": "runs", "failures": "runs"}


@register.simple_tag(takes_context=True)
def link(context: Context, page: str, *args: object, **query: object) -> str:
    """A page of this repository, under the period, branch and workflow that are in force."""
    return address(context["request"], context["repository"], page, *args, **query)


@register.simple_tag(takes_context=True)
def commit(context: Context, sha: str) -> SafeString:
    home = context["repository"].web_url
    if not (home and sha):
        return format_html('<code title="{}">{}</code>', sha, sha[:7])
    return format_html('<a href="{}/commit/{}" class="mono">{}</a>', home, quote(sha), sha[:7])


@register.simple_tag(takes_context=True)
def grid_cells(context: Context, cells: Sequence[tuple[Try, Run] | None]) -> SafeString:
    """A row of the commit-by-variant grid. A big matrix has thousands, too many for a template."""
    path, mark, query = link(context, "runs").partition("?")
    html = '<td><a class="cell {0}" href="{1}/{2}{3}#job-{4}" aria-label="{0}" title="{0}"></a></td>'
    return mark_safe(
        "".join(
            format_html(html, cell[0].result, path, quote(cell[1].key), mark + query, cell[0].job_id)
            if cell
            else "<td></td>"
            for cell in cells
        )
    )


@register.inclusion_tag("pages/parts/navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    request = context["request"]
    section = "".join(request.path_info.split("/")[4:5])
    current = _SECTIONS.get(section, section)
    tabs = [
        {"label": label, "url": link(context, page), "is_current": page == current}
        for page, label in _TABS.items()
        if page != "settings" or is_admin(request)
    ]
    return {"tabs": tabs}


@register.filter
def get(mapping: dict[int, str] | None, key: int) -> str:
    """Look up a key that is itself a variable. A missing mapping or key gives nothing."""
    if not mapping:
        return ""
    return mapping.get(key, "")
