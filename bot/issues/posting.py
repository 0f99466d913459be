"""Posts an issue, or a comment on one, exactly once. GitHub has no key that makes a POST safe to repeat."""

from datetime import datetime, timedelta
from itertools import islice

from django.utils import timezone

from bot.issues import text
from github_api.client import Client, Json
from github_api.connections import identity_for
from github_api.errors import NotFound, Paused, Refused
from history.models import Issue
from work_queue.queue import Postponed

# A new issue has been seen to take minutes to be listed. The search lags more, so we never use it.
LISTING_LAGS_BY = timedelta(minutes=15)
LOOK_AGAIN_AFTER = timedelta(minutes=1)
# A database that was restored from a backup lacks the issues that we have opened since.
SEARCHED_BACK = timedelta(days=14)
MOST_SEARCHED = 1000  # issues and pull requests, which GitHub lists together


def find_issue(client: Client, issue: Issue, keys: set[str]) -> Json | None:
    """Return an issue that we opened with one of these keys, and of which we have no record."""
    repository = issue.repository
    recorded = set(repository.issues.values_list("number", flat=True))
    since = issue.requested_at - SEARCHED_BACK
    newest_first = client.pages("issues", state="all", sort="created", direction="desc")
    for listed in islice(newest_first, MOST_SEARCHED):
        if datetime.fromisoformat(listed["created_at"]) < since:
            break
        if "pull_request" in listed or listed["number"] in recorded:
            continue
        # Anyone can write our marker, so the author must be us as well.
        if text.key_in(listed.get("body") or "") in keys and identity_for(repository).wrote(listed):
            return listed
    return None


def comment_once(client: Client, issue: Issue, words: str, marker: str) -> None:
    """Post a comment, unless one of ours already ends with this marker."""
    path = f"issues/{issue.number}/comments"
    for posted in client.pages(path):
        has_marker = (posted.get("body") or "").rstrip().endswith(marker)
        if has_marker and identity_for(issue.repository).wrote(posted):
            return
    wait_for_earlier_post(issue)
    post(client, issue, path, {"body": f"{words}\n\n{marker}"})


def wait_for_earlier_post(issue: Issue) -> None:
    """Call it when a search has found nothing. Raises Postponed while a POST of ours may yet show."""
    now = timezone.now()
    if issue.posting_since and now - issue.posting_since < LISTING_LAGS_BY:
        raise Postponed(now + LOOK_AGAIN_AFTER, "What we posted earlier may yet appear on GitHub.")


def post(client: Client, issue: Issue, path: str, body: Json) -> Json:
    """Record that we are posting, and post. The caller clears `posting_since` along with the result."""
    now = timezone.now()
    # If we stalled past our lease, another worker has this issue. Only one of us wins this UPDATE.
    as_we_read_it = Issue.objects.filter(
        pk=issue.pk, state_since=issue.state_since, posting_since=issue.posting_since
    )
    if not as_we_read_it.update(posting_since=now):
        raise Postponed(now, "Another worker is posting.")
    issue.posting_since = now
    try:
        posted: Json = client.post(path, body)
    except (Paused, Refused, NotFound):
        # GitHub answered, so we know that nothing was posted.
        Issue.objects.filter(pk=issue.pk).update(posting_since=None)
        raise
    return posted
