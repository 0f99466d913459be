"""How the other packages tell the bot that it may have something to say."""

from django.db.models import QuerySet

from history.models import Attempt, Failure, PullRequest, Repository
from work_queue.models import OutboxItem
from work_queue.queue import Queue

# For putting items in. `bot.outbox` is the same table with its handlers, which this package may not name.
outbox = Queue(OutboxItem)


def pull_changed(pull: PullRequest) -> None:
    """A pull request has a new head or new results, so the bot may start a comment."""
    if _is_bot_on(pull.repository) and not pull.closed_at:
        PullRequest.objects.filter(pk=pull.pk, is_followed=False).update(is_followed=True)
        outbox.put("pull", str(pull.pk), pull.repository)


def pull_outdated(pull: PullRequest) -> None:
    """What the bot has published on a pull request may no longer be true.

    It edits that, but starts no comment: nothing has happened that is worth a notification.
    """
    if _is_bot_on(pull.repository) and pull.is_followed and not pull.closed_at:
        # An item that already waits may be live work, which is allowed to start a comment.
        outbox.put("pull", str(pull.pk), pull.repository, {"edit_only": True}, keep_payload=True)


def failures_changed(repository: Repository, failures: QuerySet[Failure]) -> None:
    """What we say about these failures has changed."""
    if not _is_bot_on(repository):
        return
    followed = repository.pulls.filter(is_followed=True, closed_at=None)
    for pull in followed.filter(pk__in=failures.values("job__attempt__run__pull")).order_by("pk"):
        pull_outdated(pull)


def attempt_analysed(attempt: Attempt) -> None:
    """A live attempt is complete, and we have stored its logs and artifacts, which a re-run may delete."""
    run = attempt.run
    if run.pull:
        pull_changed(run.pull)
    if run.repository.has_reruns and (run.pull or (run.is_tracked and attempt.conclusion == "failure")):
        outbox.put("attempt", str(attempt.pk), run.repository)


def _is_bot_on(repository: Repository) -> bool:
    return bool(repository.comment_since) or repository.check_mode != Repository.Mode.OFF
