"""The warning on every page of a repository whose data is stale."""

from typing import Any

from django import template
from django.template import Context

from ingest.staleness import staleness_of

register = template.Library()


@register.inclusion_tag("pages/parts/stale_warning.html", takes_context=True)
def stale_warning(context: Context) -> dict[str, Any]:
    repository = context["repository"]
    return {"request": context["request"], "repository": repository, "stale": staleness_of(repository)}
