"""Decides which causes get an issue on GitHub, and what should become of it. `bot.issues` carries that out.

See docs/tasks/issues.md.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import itemgetter

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from history.causes import Cause, load_causes
from history.expressions import Among
from history.models import Cluster, Failure, Issue, Repository, Test
from history.outbox import outbox
from history.store.rows import lock_repository, update_changed
from work_queue.models import WorkItem

State = Issue.State

KIND = "issue"  # of the outbox's items
HITS_COUNTED_FOR = timedelta(days=30)
# Only a flake that struck so lately opens or reopens an issue. Old history that comes in does neither.
RECENT = timedelta(days=1)
CAP_PERIOD = timedelta(days=1)
REFRESH_EVERY = timedelta(days=1)
PARKED_FOR = timedelta(hours=6)  # then it is tried again, since a permission may have been granted


class IssueError(Exception):
    """No issue will be opened. The message is for the user."""


@dataclass(frozen=True)
class TrackedCause:
    """A cause, with what tracks it."""

    repository: Repository
    cause: Cause
    issues: list[Issue]  # ours. The first is the one that counts, and any others are its duplicates.

    @property
    def issue(self) -> Issue | None:
        if self.issues and self.issues[0].state != State.GONE:
            return self.issues[0]
        return None

    def linked_url(self) -> str:
        """An issue that one of its clusters or tests is linked to, here or in another tracker."""
        clusters = Cluster.objects.filter(Among("pk", self.cause.cluster_ids))
        tests = Test.objects.filter(Among("pk", self.cause.test_ids))
        for subjects in (clusters, tests):
            url = subjects.exclude(issue_url="").values_list("issue_url", flat=True).first()
            if url:
                return url
        return ""

    def flakes_since(self, since: datetime) -> QuerySet[Failure]:
        fingerprint_ids = self.cause.fingerprint_ids
        return Failure.objects.counted().filter(
            Among("fingerprint", fingerprint_ids), is_flake=True, at__gte=since
        )

    def count_pulls_hit(self) -> int:
        """Count the pull requests that it has turned red lately."""
        flakes = self.flakes_since(timezone.now() - HITS_COUNTED_FOR)
        on_pulls = flakes.filter(passed_on_retry=False, job__attempt__run__pull__isnull=False)
        return on_pulls.values("job__attempt__run__pull").distinct().count()

    def next_state(self, issue: Issue) -> str:
        """Return the state that one of its issues should be in."""
        if issue.state == State.GONE:
            return State.GONE
        if issue != self.issue:
            return State.DUPLICATE
        if self.cause.is_over:
            return State.RESOLVED
        if issue.state == State.RESOLVED:
            has_returned = self.cause.is_flaky and self.flakes_since(issue.state_since - RECENT).exists()
            return State.ACTIVE if has_returned else State.RESOLVED
        return State.ACTIVE


def is_on(repository: Repository) -> bool:
    return bool(repository.issues_since and repository.github_id)


def are_causes_up_to_date(repository: Repository) -> bool:
    """False while a join, a regrouping or the like has yet to show in the causes."""
    return not repository.pending_updates.filter(Q(is_everything=True) | Q(test__isnull=False)).exists()


def load_tracked_causes(repository: Repository) -> list[TrackedCause]:
    causes = load_causes(repository)
    index_of_cluster = {}
    for index, cause in enumerate(causes):
        for cluster_id in cause.cluster_ids:
            index_of_cluster[cluster_id] = index

    issues = sorted(repository.issues.select_related("cluster"), key=_precedence)
    fingerprints = repository.fingerprints.filter(key__in=repository.issues.values("key"))
    cluster_of_key = dict(fingerprints.values_list("key", "cluster"))
    issues_by_index = defaultdict(list)
    for issue in issues:
        cluster_id = issue.cluster.merged_into_id or issue.cluster_id
        if cluster_id not in index_of_cluster:  # a split may have taken its flake to another cluster
            cluster_id = cluster_of_key.get(issue.key, 0)
        if cluster_id in index_of_cluster:
            issues_by_index[index_of_cluster[cluster_id]].append(issue)
    return [TrackedCause(repository, cause, issues_by_index[index]) for index, cause in enumerate(causes)]


def _precedence(issue: Issue) -> tuple[bool | int, ...]:
    """Of several issues for one cause, we keep an open one, and of those the oldest."""
    return (
        issue.state == State.GONE,
        issue.state == State.DUPLICATE,
        issue.number is None,
        not issue.is_open,
        issue.pk,
    )


def find_tracked_cause(issue: Issue) -> TrackedCause | None:
    for tracked in load_tracked_causes(issue.repository):
        if issue in tracked.issues:
            return tracked
    return None


def causes_of(subject: Test | Cluster) -> list[TrackedCause]:
    """Return the subject's causes that have an issue of ours, or could get one."""
    causes = []
    for tracked in load_tracked_causes(subject.repository):
        ids = tracked.cause.test_ids if isinstance(subject, Test) else tracked.cause.cluster_ids
        if subject.pk in ids and (tracked.issue or tracked.cause.is_flaky):
            causes.append(tracked)
    return causes


@transaction.atomic
def request_issue(cluster: Cluster, by: str) -> None:
    """Have an issue opened for the cluster's cause. Asking again retries it, and adds no second one."""
    repository = cluster.repository
    if not is_on(repository):
        raise IssueError("Issues are off for this repository. An admin can turn them on in its Settings.")
    lock_repository(repository.pk)
    causes = causes_of(cluster)
    if not causes:
        raise IssueError("No test is flaky with this error, so there is nothing to open an issue for.")
    tracked = causes[0]
    issue = tracked.issue
    if issue and issue.number:
        raise IssueError(f"It already has issue #{issue.number}.")
    if issue is None and tracked.linked_url():
        raise IssueError(f"It already has an issue: {tracked.linked_url()}")
    issue = issue or _add_issue(tracked, by)
    update_changed(issue, problem="")
    _queue(issue)


def plan_issues() -> None:
    """Queue whatever the issues need. A periodic task calls this, so nothing is lost in a crash."""
    for repository in Repository.objects.exclude(issues_since=None):
        if not is_on(repository) or not are_causes_up_to_date(repository):
            continue
        tracked_causes = load_tracked_causes(repository)
        _queue_outdated_issues(repository, tracked_causes)
        for tracked in _past_threshold(repository, tracked_causes):
            if not _add_automatic_issue(tracked):
                break


def _queue_outdated_issues(repository: Repository, tracked_causes: list[TrackedCause]) -> None:
    now = timezone.now()
    items = outbox.items.filter(repository=repository, kind=KIND)
    queued = set(items.waiting_or_parked_since(now - PARKED_FOR).values_list("key", flat=True))
    outdated = set(repository.issues.filter(state=State.WANTED))  # even if its cause is gone
    for tracked in tracked_causes:
        for issue in tracked.issues:
            is_stale = issue.state == State.ACTIVE and now - issue.checked_at >= REFRESH_EVERY
            if is_stale or tracked.next_state(issue) != issue.state:
                outdated.add(issue)
    for issue in sorted(outdated, key=_precedence):
        if str(issue.pk) not in queued:
            _queue(issue)


def _past_threshold(repository: Repository, tracked_causes: list[TrackedCause]) -> list[TrackedCause]:
    """Return the causes that should get an issue by themselves, the worst first."""
    if not repository.issue_threshold or not repository.issues_since:
        return []
    since = max(repository.issues_since, timezone.now() - RECENT)
    recent_flakes = repository.failures.counted().filter(is_flake=True, at__gte=since)
    recent_ids = set(recent_flakes.values_list("fingerprint", flat=True))

    with_hits = []
    for tracked in tracked_causes:
        cause = tracked.cause
        if tracked.issues or not cause.is_flaky or recent_ids.isdisjoint(cause.fingerprint_ids):
            continue
        pulls_hit = tracked.count_pulls_hit()
        if pulls_hit >= repository.issue_threshold and not tracked.linked_url():
            with_hits.append((pulls_hit, tracked))
    with_hits.sort(key=itemgetter(0), reverse=True)
    return [tracked for _, tracked in with_hits]


@transaction.atomic
def _add_automatic_issue(tracked: TrackedCause) -> bool:
    """Returns False if the day's cap is reached."""
    repository = tracked.repository
    lock_repository(repository.pk)
    # One that GitHub has yet to accept counts however old it is, or they could all be opened at once.
    counts_today = Q(state=State.WANTED) | Q(opened_at__gte=timezone.now() - CAP_PERIOD)
    if repository.issues.filter(counts_today, requested_by="").count() >= repository.issues_per_day:
        return False
    # A person, or another worker, may have been quicker.
    if not repository.issues.filter(Among("cluster", tracked.cause.cluster_ids)).exists():
        _queue(_add_issue(tracked, by=""))
    return True


def _add_issue(tracked: TrackedCause, by: str) -> Issue:
    mode = tracked.cause.main_mode
    key = tracked.repository.fingerprints.get(pk=mode.fingerprint_id).key
    return tracked.repository.issues.create(cluster_id=mode.cluster_id, key=key, requested_by=by)


def _queue(issue: Issue) -> None:
    # After comments and checks, which somebody is waiting for.
    outbox.put(KIND, str(issue.pk), issue.repository, priority=WorkItem.Priority.SUMMARY)
