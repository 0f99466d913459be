"""/metrics for Prometheus. Read from the database, so every web process gives the same answer."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from ninja.errors import HttpError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dashboard.access import is_let_in
from dashboard.api.auth import accept_personal_token
from github_api.models import Quota
from github_api.users import QUOTA_PREFIX
from history.models import PendingUpdate
from history.outbox import outbox
from ingest import tokens
from ingest.inbox import inbox
from work_queue.items import WorkItemQuerySet
from work_queue.queue import LANES


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics. They name no repository, so any repository's token may read them."""
    try:
        accept_personal_token(request)
    except HttpError as refusal:
        return HttpResponse(f"{refusal}\n", "text/plain", refusal.status_code)
    token = request.headers.get("Authorization", "").partition(" ")[2]
    if not (is_let_in(request) or tokens.repository_for(token)):
        return HttpResponse("Send `Authorization: Bearer TOKEN`.\n", "text/plain", 401)
    registry = CollectorRegistry()
    registry.register(_Gauges())
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._queue_gauges()
        yield self._lag_gauge()
        yield from self._quota_gauges()

    def _queue_gauges(self) -> list[GaugeMetricFamily]:
        depth = _gauge("queue_depth", "Items that wait or are being worked on.", "queue")
        age = _gauge("queue_age_seconds", "How long the oldest item has been due.", "queue")
        parked = _gauge("queue_parked", "Items that kept failing, and wait for a person.", "queue")
        queues: dict[str, WorkItemQuerySet[Any]] = {}
        for name, in_lane in LANES.items():
            queues[name] = inbox.items.filter(in_lane)
        queues["outbox"] = outbox.items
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


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"flakeboard_{name}", meaning, labels=labels)


def _seconds_since(at: datetime | None) -> float:
    if at is None:
        return 0
    return max((timezone.now() - at).total_seconds(), 0)
