"""Which permission a request needs, under the names on GitHub's settings pages."""

import logging
import re

from django.db import transaction

from github_api.models import Connection

_BY_FIRST_SEGMENT = {
    "actions": "Actions",
    "check-runs": "Checks",
    "commits": "Contents",
    "compare": "Contents",
    "contents": "Contents",
    "issues": "Issues",
    "pulls": "Pull requests",
    "statuses": "Commit statuses",
}
# What stops working without each.
NEEDED_FOR = {
    "Actions: read": "reading runs, logs and artifacts",
    "Actions: write": "re-running failed jobs",
    "Checks: read": "telling a timeout from a cancellation (fine-grained tokens never have it)",
    "Checks: write": "the check run",
    "Contents: read": "what changed, the order of commits, and CODEOWNERS",
    "Issues: read": "finding the issues that we opened",
    "Issues: write": "opening, updating and closing issues",
    "Pull requests: read": "joining runs to pull requests",
    "Pull requests: write": "the comment",
}

logger = logging.getLogger(__name__)


def needed_for_request(method: str, path: str, *, is_for_issue: bool = False) -> str:
    """Return the permission for a request, such as "Actions: read". `path` is under the repository.

    Issues and pull requests share the paths of their comments, so `is_for_issue` must tell them apart.
    """
    if is_for_issue and path.startswith("issues"):
        area = "Issues"
    # "issues/7/comments", "issues/7/timeline", "issues/comments/12" or "commits/1a2b3c/pulls".
    elif re.fullmatch(r"issues/(\d+/comments|\d+/timeline|comments/\d+)|commits/[^/]+/pulls", path):
        area = "Pull requests"
    elif path.endswith("/check-runs"):
        area = "Checks"
    else:
        area = _BY_FIRST_SEGMENT.get(path.partition("/")[0], "Metadata")
    if method == "GET":
        return f"{area}: read"
    return f"{area}: write"


def record(connection: Connection, permission: str, *, is_missing: bool) -> None:
    """Add a permission to the connection's missing ones, or remove it. The Status page lists them."""
    was_missing = permission in connection.missing_permissions
    if was_missing == is_missing:
        return
    with transaction.atomic():
        # Another worker may have changed the list since we loaded it.
        row = Connection.objects.select_for_update().filter(pk=connection.pk)
        missing = set(row.values_list("missing_permissions", flat=True).first() or ())
        if is_missing:
            missing.add(permission)
        else:
            missing.discard(permission)
        connection.missing_permissions = sorted(missing)
        row.update(missing_permissions=connection.missing_permissions)
    if is_missing:
        fields = {"repository": connection.repository.full_name, "permission": permission}
        logger.warning("A permission on GitHub is missing", extra=fields)
