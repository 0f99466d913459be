"""Brings one issue on GitHub in line with its cause.

We close or reopen an issue only when its cause changes, so whatever a person does in between stands.
"""

import logging
from datetime import timedelta
from http import HTTPStatus

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from bot.issues import posting, text
from github_api.client import Client, Json
from github_api.connections import client_for
from github_api.errors import BadCredential, MissingPermission, NotFound, Refused
from history import issues, outbox
from history.expressions import Among
from history.issues import State, TrackedCause
from history.models import Failure, Fingerprint, Issue
from history.store.rows import update_changed
from work_queue.models import OutboxItem
from work_queue.queue import Postponed

SUMMARISING_AWAITED_FOR = timedelta(seconds=15)

logger = logging.getLogger(__name__)


def publish(item: OutboxItem) -> None:
    """The outbox's handler for an issue."""
    issue = Issue.objects.select_related("repository").filter(pk=item.key).first()
    if issue is None or issue.state == State.GONE or not issues.is_on(issue.repository):
        return
    if not issues.are_causes_up_to_date(issue.repository):
        raise Postponed(timezone.now() + SUMMARISING_AWAITED_FOR, "Its cause is being worked out again.")
    client = client_for(issue.repository, item.priority)
    client.is_for_issue = True
    if issue.state == State.WANTED:
        _open(client, issue)
    else:
        _update(client, issue)


def _open(client: Client, issue: Issue) -> None:
    tracked = issues.find_tracked_cause(issue)
    is_needed = tracked is not None and tracked.next_state(issue) == State.ACTIVE
    keys = {issue.key}
    if tracked and is_needed:
        fingerprints = Fingerprint.objects.filter(Among("pk", tracked.cause.fingerprint_ids))
        keys.update(fingerprints.values_list("key", flat=True))
    try:
        opened = posting.find_issue(client, issue, keys)
        if opened is None:
            posting.wait_for_earlier_post(issue)
            # Somebody may have linked an issue of their own since this one was asked for.
            if tracked is None or not is_needed or tracked.linked_url():
                issue.delete()
                return
            fields = {"title": text.title(tracked), "body": text.body(tracked, issue)}
            opened = posting.post(client, issue, "issues", fields)
    except (Refused, NotFound) as error:
        update_changed(issue, problem=str(error))
        raise

    with transaction.atomic():
        update_changed(
            issue,
            github_id=opened["id"],
            number=opened["number"],
            url=opened["html_url"],
            is_open=opened["state"] == "open",
            opened_at=timezone.now(),
            problem="",
        )
        _record_state(issue, State.ACTIVE)
        if tracked and is_needed:
            _link_clusters(tracked, issue)


def _update(client: Client, issue: Issue) -> None:
    on_github = _read(client, issue)
    tracked = issues.find_tracked_cause(issue)
    if tracked and tracked.issue and tracked.issue != issue and tracked.issue.number:
        # A person may have closed the issue that we would keep. This one is then the one to keep.
        _read(client, tracked.issue)
        tracked = issues.find_tracked_cause(issue)
    if on_github is None or tracked is None:
        return

    new_state = tracked.next_state(issue)
    if new_state == State.ACTIVE:
        if issue.state != State.ACTIVE and not issue.is_open and _may_reopen(issue, on_github):
            _comment(client, tracked, issue, new_state)
            client.patch(f"issues/{issue.number}", {"state": "open"})
            update_changed(issue, is_open=True, is_closed_by_us=False)
        if issue.is_open:
            _refresh_body(client, tracked, issue, on_github.get("body") or "")
    elif new_state != issue.state and issue.is_open:
        _close(client, tracked, issue, new_state)

    with transaction.atomic():
        if new_state != issue.state:
            _link_clusters(tracked, tracked.issues[0])
        _record_state(issue, new_state)


def _read(client: Client, issue: Issue) -> Json | None:
    """Read the issue, and store whether it is open. Returns None if it has been deleted or moved."""
    try:
        on_github: Json = client.get(f"issues/{issue.number}")
    except NotFound as error:
        client.get("")  # this raises if we have lost sight of the whole repository
        if "disabled" in str(error):  # the repository's issues are switched off, and may come back
            raise
        _record_gone(issue, new_url="")
        return None
    if on_github["id"] != issue.github_id:  # GitHub has redirected us to another repository's
        _record_gone(issue, on_github["html_url"])
        return None
    is_open = on_github["state"] == "open"
    update_changed(issue, is_open=is_open, is_closed_by_us=issue.is_closed_by_us and not is_open)
    return on_github


def _may_reopen(issue: Issue, on_github: Json) -> bool:
    reason = on_github.get("state_reason")
    if reason == "not_planned":
        return False
    # A person who closed it as fixed would want to know that the flake has returned after all.
    return issue.is_closed_by_us or (issue.state == State.RESOLVED and reason != "duplicate")


def _close(client: Client, tracked: TrackedCause, issue: Issue, new_state: str) -> None:
    _comment(client, tracked, issue, new_state)
    update_changed(issue, is_closed_by_us=True)  # first, in case we never get the answer
    reason: Json = {"state_reason": "completed"}
    if new_state == State.DUPLICATE:
        reason = {"state_reason": "duplicate", "duplicate_issue_id": tracked.issues[0].github_id}
    try:
        client.patch(f"issues/{issue.number}", {"state": "closed", **reason})
    except Refused as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        client.patch(f"issues/{issue.number}", {"state": "closed"})  # an older server lacks that reason
    update_changed(issue, is_open=False)


def _comment(client: Client, tracked: TrackedCause, issue: Issue, new_state: str) -> None:
    words = text.comment(tracked, issue, new_state)
    try:
        posting.comment_once(client, issue, words, text.comment_marker(issue, new_state))
    except (BadCredential, MissingPermission):
        raise  # so that the comment is tried again, along with the change of state
    except Refused:
        pass  # as on a locked issue


def _refresh_body(client: Client, tracked: TrackedCause, issue: Issue, body: str) -> None:
    """An edit notifies nobody."""
    if not text.is_as_we_wrote_it(body):
        return
    new_body = text.body(tracked, issue)
    # Writing a brief can take seconds, in which a person may have edited it.
    if new_body != body and client.get(f"issues/{issue.number}").get("body") == body:
        client.patch(f"issues/{issue.number}", {"body": new_body})


def _record_state(issue: Issue, state: str) -> None:
    now = timezone.now()
    if state != issue.state:
        update_changed(issue, state=state, state_since=now, posting_since=None)
        fields = {"repository": issue.repository.full_name, "issue": issue.number, "state": state}
        logger.info("Issue published", extra=fields)
    update_changed(issue, checked_at=now)


@transaction.atomic
def _record_gone(issue: Issue, new_url: str) -> None:
    issue.repository.clusters.filter(issue_url=issue.url).update(issue_url=new_url)
    update_changed(issue, is_open=False)
    _record_state(issue, State.GONE)


def _link_clusters(tracked: TrackedCause, issue: Issue) -> None:
    """Link the cause's clusters to its issue, where no person has linked another. Comments then show it."""
    repository = tracked.repository
    is_ours_to_set = Q(issue_url="") | Q(issue_url__in=repository.issues.values("url"))
    clusters = repository.clusters.filter(is_ours_to_set, Among("pk", tracked.cause.cluster_ids))
    if clusters.exclude(issue_url=issue.url).update(issue_url=issue.url):
        failures = Failure.objects.filter(Among("fingerprint", tracked.cause.fingerprint_ids))
        outbox.failures_changed(repository, failures)
