"""Keeps a pull request's comment and check run true. Its outbox item's lease is the lock."""

import hashlib
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from bot import checks, comment
from bot.models import Comment, Publication
from bot.summary import Summary, of_pull
from github_api.client import Client
from github_api.connections import client_for, identity_for
from github_api.errors import NotFound, Paused, Refused
from history.models import OutboxItem, PullRequest
from work_queue.queue import Postponed

# GitHub abandons a request after ten seconds, so a POST that hasn't shown by now never will.
POST_SETTLES = timedelta(seconds=15)


def publish(item: OutboxItem) -> None:
    pull = PullRequest.objects.select_related("repository").filter(pk=item.key, closed_at=None).first()
    if pull is None or not pull.repository.github_id:
        return
    summary = of_pull(pull)
    text = comment.render(summary)
    try:
        if pull.repository.comment_since:
            _keep_comment(pull, summary, text, may_post=summary.is_news and not item.payload.get("edit_only"))
    finally:
        # A required check must not wait for a comment that GitHub refuses, as on a locked pull request.
        checks.publish(pull, summary, text)


def _keep_comment(pull: PullRequest, summary: Summary, text: str, may_post: bool) -> None:
    row, digest = Comment.objects.filter(pull=pull), hashlib.sha256(text.encode()).hexdigest()
    known = Comment.objects.get_or_create(pull=pull)[0] if may_post else row.first()
    if known is None or known.digest == digest:
        return
    client = client_for(pull.repository)
    row.update(digest="")
    github_id = _edit(client, known.github_id, text) or _edit(client, _find(client, pull), text)
    if not github_id:
        _wait_for_earlier_post(known)
        if not may_post:
            row.delete()
            return
        github_id = _post(client, pull, text, row.filter(github_id=known.github_id))
    with transaction.atomic():
        row.update(github_id=github_id, digest=digest, posting_since=None)
        Publication.objects.create(
            pull=pull, kind=Publication.Kind.COMMENT, github_id=github_id, sha=summary.sha, text=text
        )


def _edit(client: Client, github_id: int | None, text: str) -> int | None:
    """None if there is no such comment, as when someone has deleted it."""
    if github_id:
        with suppress(NotFound):
            client.patch(f"issues/comments/{github_id}", {"body": text})
            return github_id
    return None


def _find(client: Client, pull: PullRequest) -> int | None:
    """Anyone can write our marker, so the author must be us as well."""
    for each in client.pages(f"issues/{pull.number}/comments"):
        if comment.is_marked(each.get("body") or "") and identity_for(pull.repository).wrote(each):
            return int(each["id"])
    return None


def _wait_for_earlier_post(known: Comment) -> None:
    if known.posting_since and known.posting_since + POST_SETTLES > timezone.now():
        raise Postponed(known.posting_since + POST_SETTLES, "An earlier comment may still be on its way.")


def _post(client: Client, pull: PullRequest, text: str, unchanged: QuerySet[Comment]) -> int:
    """The claim stops a worker that stalled past its lease from posting beside its successor."""
    now = timezone.now()
    if not unchanged.filter(Q(posting_since=None) | Q(posting_since__lte=now - POST_SETTLES)).update(
        posting_since=now
    ):
        raise Postponed(now, "Another worker is posting the comment.")
    try:
        return int(client.post(f"issues/{pull.number}/comments", {"body": text})["id"])
    except (Paused, Refused, NotFound):
        unchanged.update(posting_since=None)
        raise
