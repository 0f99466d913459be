"""How ingest and triage tell the bot that it may have something to say."""

from history.mailbox import Mailbox
from history.models import Attempt, OutboxItem, PullRequest, Repository

outbox = Mailbox(OutboxItem)


def pull_changed(pull: PullRequest) -> None:
    """Its head, its runs or their verdicts are no longer what they were."""
    repository = pull.repository
    if (repository.comment_since or repository.check_mode != Repository.Mode.OFF) and not pull.closed_at:
        outbox.put("pull", str(pull.pk), repository)


def attempt_analysed(attempt: Attempt) -> None:
    """A live attempt is complete, and its logs and artifacts are safe with us."""
    run = attempt.run
    if run.pull:
        pull_changed(run.pull)
    if run.pull and run.repository.rerun_mode != Repository.Mode.OFF:
        outbox.put("attempt", str(attempt.pk), run.repository)
