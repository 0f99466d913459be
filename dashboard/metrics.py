"""/metrics for Prometheus. Read from the database, so every web process gives the same answer."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from ninja.errors import HttpError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dashboard.access import is_let_in, visible_repositories
from dashboard.api.auth import accept_personal_token
from github_api.models import Quota
from github_api.users import QUOTA_PREFIX
from history.models import PendingUpdate, Repository
from history.outbox import outbox
from history.queries.repositories import AllRepositories
from history.queries.scope import DEFAULT_DAYS
from ingest import tokens
from ingest.inbox import inbox
from ingest.staleness import staleness_of_all
from notifications.queue import notification_queue
from work_queue.items import WorkItemQuerySet
from work_queue.queue import LANES


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics. A repository's token gets the instance's, and those of its own repository."""
    try:
        accept_personal_token(request)
    except HttpError as refusal:
        return HttpResponse(f"{refusal}\n", "text/plain", refusal.status_code)
    token = request.headers.get("Authorization", "").partition(" ")[2]
    repositories: QuerySet[Repository]
    own_repository = tokens.repository_for(token)
    if own_repository:
        repositories = Repository.objects.filter(pk=own_repository.pk)
    elif is_let_in(request):
        repositories = visible_repositories(request)
    else:
        return HttpResponse("Send `Authorization: Bearer TOKEN`.\n", "text/plain", 401)
    registry = CollectorRegistry()
    registry.register(_Gauges(repositories))
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    def __init__(self, repositories: QuerySet[Repository]) -> None:
        self._repositories = repositories

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._queue_gauges()
        yield self._lag_gauge()
        yield from self._quota_gauges()
        yield from self._repository_gauges()
        yield self._stale_gauge()

    def _queue_gauges(self) -> list[GaugeMetricFamily]:
        depth = _gauge("queue_depth", "Items that wait or are being worked on.", "queue")
        age = _gauge("queue_age_seconds", "How long the oldest item has been due.", "queue")
        parked = _gauge("queue_parked", "Items that kept failing, and wait for a person.", "queue")
        queues: dict[str, WorkItemQuerySet[Any]] = {}
        for name, in_lane in LANES.items():
            queues[name] = inbox.items.filter(in_lane)
        queues["outbox"] = outbox.items
        queues["notifications"] = notification_queue.items
        for name, items in queues.items():
            backlog = items.backlog()
            depth.add_metric([name], backlog.waiting)
            age.add_metric([name], _seconds_since(backlog.due_since))
            parked.add_metric([name], backlog.parked)
        return [depth, age, parked]

    def _lag_gauge(self) -> GaugeMetricFamily:
        lag = _gauge("ingest_lag_seconds", "How long the oldest stored change has waited to be summarised.")
        oldest = PendingUpdate.objects.aggregate(at=Min("marked_at"))["at"]
        lag.add_metric([], _seconds_since(oldest))
        return lag

    def _quota_gauges(self) -> list[GaugeMetricFamily]:
        remaining = _gauge("github_requests_remaining", "What is left of the hour's quota.", "credential")
        limit = _gauge("github_requests_limit", "The hour's quota.", "credential")
        own_quotas = Quota.objects.exclude(key__startswith=QUOTA_PREFIX)
        for quota in own_quotas.filter(resets_at__gt=timezone.now()):
            remaining.add_metric([quota.key], quota.remaining or 0)
            limit.add_metric([quota.key], quota.limit or 0)
        return [remaining, limit]

    def _repository_gauges(self) -> list[GaugeMetricFamily]:
        """What we don't know of a repository has no sample, so that it never reads as 0."""
        labels = ("repository", "simulated")
        period = f"in the last {DEFAULT_DAYS} days"
        flaky = _gauge("flaky_tests", "Tests that are flaky now.", *labels)
        broken = _gauge("broken_tests", "Tests that are broken now.", *labels)
        runs = _gauge("recent_runs", f"Runs {period}.", *labels)
        flaky_runs = _gauge("recent_flaky_runs", f"Runs that a flake turned red {period}.", *labels)
        share = _gauge("flaky_run_ratio", f"The share of runs that a flake turned red {period}.", *labels)
        for row in AllRepositories(self._repositories).counted_rows:
            values = [row.repository.full_name, "true" if row.repository.is_simulated else "false"]
            if row.knows_tests:
                flaky.add_metric(values, row.flaky_tests)
                broken.add_metric(values, row.broken_tests)
            if row.now.runs:
                runs.add_metric(values, row.now.runs)
                flaky_runs.add_metric(values, row.now.flaky_runs)
                share.add_metric(values, row.now.rate.value)
        return [flaky, broken, runs, flaky_runs, share]

    def _stale_gauge(self) -> GaugeMetricFamily:
        gauge = _gauge("stale", "1 if new results may exist that Flakeboard has not read.", "repository")
        repositories = list(self._repositories.filter(is_simulated=False))
        stale = staleness_of_all(repositories)
        for repository in repositories:
            gauge.add_metric([repository.full_name], int(repository.pk in stale))
        return gauge


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"flakeboard_{name}", meaning, labels=labels)


def _seconds_since(at: datetime | None) -> float:
    if at is None:
        return 0
    return max((timezone.now() - at).total_seconds(), 0)
