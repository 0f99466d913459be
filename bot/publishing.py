"""Keeps a pull request's comment and check run up to date.

A pull request has one outbox item, and only one worker holds an item, so two workers never publish at once.
"""

import hashlib
import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from bot import checks, comment
from bot.commit_results import CommitResults, of_pull
from bot.models import Comment, Publication
from github_api.client import Client
from github_api.connections import client_for, identity_for
from github_api.errors import NotFound, Paused, Refused
from history.models import PullRequest
from verdicts.outcomes import uploads_awaited_until
from work_queue.models import OutboxItem
from work_queue.queue import Postponed

# GitHub abandons a request after ten seconds, so a comment that hasn't appeared by now never will.
POST_TIMEOUT = timedelta(seconds=15)
RECHECK_AFTER = timedelta(minutes=1)

logger = logging.getLogger(__name__)


def publish(item: OutboxItem) -> None:
    """The outbox's handler for a pull request."""
    pull = PullRequest.objects.select_related("repository").filter(pk=item.key, closed_at=None).first()
    if pull is None or not pull.repository.github_id:
        return
    edit_only = item.payload.get("edit_only", False)
    results = of_pull(pull)
    text = comment.render(results)
    try:
        if pull.repository.comment_since:
            _update_comment(pull, results, text, may_post=results.deserves_comment and not edit_only)
    finally:
        # A required check must not wait for a comment that GitHub refuses, as on a locked pull request.
        checks.publish(pull, results)

    # We have published a verdict that summarising has yet to store. If it changes back before then, the
    # stored one never changes, and no event makes us correct the comment. So we look again ourselves.
    if results.is_ahead_of_stored_verdicts:
        raise Postponed(timezone.now() + RECHECK_AFTER, "We will check that its verdicts still hold.")
    # Nothing is stored when we stop waiting for an uploaded run's jobs either, so we come back then.
    for detail in results.runs:
        if not detail.attempts:
            continue
        waiting_until = uploads_awaited_until(detail.attempts[-1].attempt)
        if waiting_until:
            raise Postponed(waiting_until, "We are waiting for a job that usually reports.")


def _update_comment(pull: PullRequest, results: CommitResults, text: str, may_post: bool) -> None:
    """Edit our comment. If there is none, post one, provided that `may_post`."""
    if may_post:
        Comment.objects.get_or_create(pull=pull)
    row = Comment.objects.filter(pull=pull)
    stored = row.first()
    digest = hashlib.sha256(text.encode()).hexdigest()
    if stored is None or stored.digest == digest:
        return

    client = client_for(pull.repository)
    row.update(digest="")  # if we crash from here on, we don't know which text GitHub has
    github_id = _edit(client, stored.github_id, text)
    if github_id is None:
        # We may have posted one and crashed before we could store its id.
        github_id = _edit(client, _find_our_comment(client, pull), text)
    if github_id is None:
        _wait_for_earlier_post(stored)
        if not may_post:
            row.delete()
            return
        github_id = _post(client, pull, text, stored)

    with transaction.atomic():
        row.update(github_id=github_id, digest=digest, posting_since=None)
        Publication.objects.create(
            pull=pull, kind=Publication.Kind.COMMENT, github_id=github_id, sha=results.sha, text=text
        )
    fields = {"repository": pull.repository.full_name, "pull": pull.number, "answer": results.headline}
    logger.info("Comment published", extra=fields)


def _edit(client: Client, github_id: int | None, text: str) -> int | None:
    """Returns the comment's id, or None if there is no such comment, as when someone has deleted it."""
    if github_id is None:
        return None
    try:
        client.patch(f"issues/comments/{github_id}", {"body": text})
    except NotFound:
        return None
    return github_id


def _find_our_comment(client: Client, pull: PullRequest) -> int | None:
    for posted in client.pages(f"issues/{pull.number}/comments"):
        # Anyone can write our marker, so the author must be us as well.
        if comment.is_marked(posted.get("body") or "") and identity_for(pull.repository).wrote(posted):
            return int(posted["id"])
    return None


def _wait_for_earlier_post(stored: Comment) -> None:
    if stored.posting_since and stored.posting_since + POST_TIMEOUT > timezone.now():
        raise Postponed(stored.posting_since + POST_TIMEOUT, "An earlier comment may still be on its way.")


def _post(client: Client, pull: PullRequest, text: str, stored: Comment) -> int:
    """Post a new comment, and return its id."""
    # If we stalled past our lease, another worker has this pull request. Only one of us wins this UPDATE.
    now = timezone.now()
    row = Comment.objects.filter(pull=pull, github_id=stored.github_id)
    nobody_is_posting = Q(posting_since=None) | Q(posting_since__lte=now - POST_TIMEOUT)
    if not row.filter(nobody_is_posting).update(posting_since=now):
        raise Postponed(now, "Another worker is posting the comment.")
    try:
        posted = client.post(f"issues/{pull.number}/comments", {"body": text})
    except (Paused, Refused, NotFound):
        row.update(posting_since=None)  # GitHub answered, so we know that nothing was posted
        raise
    return int(posted["id"])
