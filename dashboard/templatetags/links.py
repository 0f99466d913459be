"""Template tags for links to a repository's pages, and to its commits on GitHub."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from django import template
from django.template import Context
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from analysis.leans import Clue
from dashboard.access import is_admin
from dashboard.pages.page_urls import page_url
from history import links
from history.models import Run
from history.queries.recent_results import GridCell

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
# The tab for each section of the site that isn't named after one.
_TAB_OF_SECTION = {"": "overview", "pulls": "runs", "failures": "runs"}


@register.simple_tag(takes_context=True)
def link(context: Context, page: str, *args: object, **query: object) -> str:
    """Return the URL of one of this repository's pages, keeping the period, branch and workflow."""
    return page_url(context["request"], context["repository"], page, *args, **query)


@register.simple_tag(takes_context=True)
def commit(context: Context, sha: str) -> SafeString:
    """Show a short SHA, as a link if the repository is on GitHub."""
    web_url = context["repository"].web_url
    if web_url and sha:
        return format_html('<a href="{}/commit/{}" class="mono">{}</a>', web_url, quote(sha), sha[:7])
    return format_html('<code title="{}">{}</code>', sha, sha[:7])


@register.simple_tag(takes_context=True)
def clue(context: Context, value: Clue, run: Run) -> SafeString:
    """Show a clue. A file that it names is a link if the repository is on GitHub."""
    if not value.name:
        return format_html("{}", value.words)
    name = format_html("<code>{}</code>", value.name)
    url = links.to_changed_file(context["repository"], run, value.path) if value.path else ""
    if url:
        name = format_html('<a href="{}">{}</a>', url, name)
    return format_html("{}{}{}", value.before_name, name, value.after_name)


@register.simple_tag(takes_context=True)
def grid_cells(context: Context, cells: Sequence[GridCell | None]) -> SafeString:
    """Render a row of the commit-by-variant grid. A big matrix has too many cells for a template."""
    runs_path, question_mark, query = link(context, "runs").partition("?")
    link_html = '<td><a class="cell {0}" href="{1}" aria-label="{0}" title="{0}"></a></td>'
    html = []
    for cell in cells:
        if cell is None:
            html.append("<td></td>")
        else:
            url = f"{runs_path}/{quote(cell.run.key)}{question_mark}{query}#job-{cell.job_id}"
            html.append(format_html(link_html, cell.result, url))
    return mark_safe("".join(html))


@register.inclusion_tag("pages/parts/navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    request = context["request"]
    segments = request.path_info.split("/")  # "", "r", the owner, the name, the section…
    section = segments[4] if len(segments) > 4 else ""
    current_tab = _TAB_OF_SECTION.get(section, section)
    tabs = []
    for page, label in _TABS.items():
        if page != "settings" or is_admin(request):
            tabs.append({"label": label, "url": link(context, page), "is_current": page == current_tab})
    return {"tabs": tabs}
