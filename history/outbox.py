"""How ingest and triage tell the bot that it may have something to say."""

from history.models import Attempt, OutboxItem, PullRequest, Repository
from work_queue.queue import Queue

outbox = Queue(OutboxItem)


def pull_changed(pull: PullRequest) -> None:
    """Its head, its runs or their verdicts are no longer what they were."""
    if _is_followed(pull):
        outbox.put("pull", str(pull.pk), pull.repository)


def pull_triaged(pull: PullRequest) -> None:
    """A person's decision may change its comment, but starts none: its runs may be from a backfill."""
    if _is_followed(pull):
        # An item that already waits may be live work, which is allowed to start a comment.
        outbox.put("pull", str(pull.pk), pull.repository, {"edit_only": True}, keep_payload=True)


def attempt_analysed(attempt: Attempt) -> None:
    """A live attempt is complete, and its logs and artifacts are safe with us."""
    run = attempt.run
    if run.pull:
        pull_changed(run.pull)
    if run.pull and run.repository.rerun_mode != Repository.Mode.OFF:
        outbox.put("attempt", str(attempt.pk), run.repository)


def _is_followed(pull: PullRequest) -> bool:
    repository = pull.repository
    has_voice = repository.comment_since or repository.check_mode != Repository.Mode.OFF
    return bool(has_voice) and not pull.closed_at
