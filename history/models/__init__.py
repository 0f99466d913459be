from history.models.absences import StoredAbsence, TestEdit
from history.models.backtests import StoredBacktest
from history.models.diffs import StoredDiff
from history.models.events import Event, NewsItem
from history.models.failures import (
    Cluster,
    ClusterKey,
    Evidence,
    Failure,
    FailureMode,
    Fingerprint,
    NeighbourKey,
)
from history.models.insights import StoredHints
from history.models.issues import Issue
from history.models.merge_queue import QueueEntry
from history.models.released_names import Intervention, Roster, StaleMark, Tally, Way
from history.models.repeats import RepeatReport
from history.models.repositories import Commit, PullRequest, Repository
from history.models.results import Report, Test, TestSet
from history.models.rollups import DailyRollup, PassSummary, PendingUpdate
from history.models.runs import Attempt, Job, Run, Variant, Workflow
from history.models.triage import AutomationEvent, Quarantine, TriageAction
from history.models.upgrades import PendingRedaction
from work_queue.models import OutboxItem, WorkItem

__all__ = [
    "Attempt",
    "AutomationEvent",
    "Cluster",
    "ClusterKey",
    "Commit",
    "DailyRollup",
    "Event",
    "Evidence",
    "Failure",
    "FailureMode",
    "Fingerprint",
    "Intervention",
    "Issue",
    "Job",
    "NeighbourKey",
    "NewsItem",
    "OutboxItem",
    "PassSummary",
    "PendingRedaction",
    "PendingUpdate",
    "PullRequest",
    "Quarantine",
    "QueueEntry",
    "RepeatReport",
    "Report",
    "Repository",
    "Roster",
    "Run",
    "StaleMark",
    "StoredAbsence",
    "StoredBacktest",
    "StoredDiff",
    "StoredHints",
    "Tally",
    "Test",
    "TestEdit",
    "TestSet",
    "TriageAction",
    "Variant",
    "Way",
    "WorkItem",
    "Workflow",
]
