"""Which permission a request needs, under the names on GitHub's settings pages."""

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
    "Contents: read": "the order of commits, and CODEOWNERS",
    "Issues: write": "opening issues",
    "Pull requests: read": "joining runs to pull requests",
    "Pull requests: write": "the comment",
}


def needed(method: str, path: str) -> str:
    """`path` is relative to the repository."""
    if re.fullmatch(r"issues/(\d+/comments|comments/\d+)|commits/[^/]+/pulls", path):
        area = "Pull requests"
    elif path.endswith("/check-runs"):
        area = "Checks"
    else:
        area = _BY_FIRST_SEGMENT.get(path.partition("/")[0], "Metadata")
    return f"{area}: {'read' if method == 'GET' else 'write'}"


def note(connection: Connection, permission: str, *, is_missing: bool) -> None:
    """Keep the list on the repository's status page true."""
    if (permission in connection.missing_permissions) == is_missing:
        return
    with transaction.atomic():
        row = Connection.objects.select_for_update().filter(pk=connection.pk)
        missing = set(row.values_list("missing_permissions", flat=True).first() or ())
        connection.missing_permissions = sorted(
            missing | {permission} if is_missing else missing - {permission}
        )
        row.update(missing_permissions=connection.missing_permissions)
