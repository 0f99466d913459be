"""How ingest and triage tell the bot that it may have something to say."""

from django.db.models import F

from history.mailbox import Mailbox
from history.models import Attempt, OutboxItem, PullRequest, Repository

outbox = Mailbox(OutboxItem)


def pull_changed(pull: PullRequest) -> None:
    """Its head, its runs or their verdicts are no longer what they were."""
    if _is_followed(pull):
        outbox.put("pull", str(pull.pk), pull.repository)


def pull_triaged(pull: PullRequest) -> None:
    """A person's decision may change its comment, but starts none: its runs may be from a backfill."""
    identity = {"kind": "pull", "key": str(pull.pk)}
    fresh = {"repository": pull.repository, "payload": {"edit_only": True}}
    # Not `put`, which would replace the payload of live work that is waiting.
    while _is_followed(pull) and not outbox.items.get_or_create(**identity, defaults=fresh)[1]:
        if outbox.items.filter(**identity).update(puts=F("puts") + 1, attempts=0, parked_at=None):
            return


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
