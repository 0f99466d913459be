from history.models.failures import Cluster, ClusterKey, Evidence, Failure, Fingerprint, NeighbourKey, Way
from history.models.repositories import Commit, PullRequest, Repository
from history.models.results import Report, Roster, Test
from history.models.rollups import StaleMark, Tally
from history.models.runs import Attempt, Job, Run, Variant
from history.models.triage import Intervention, Quarantine, TriageAction
from history.models.work import OutboxItem, WorkItem

__all__ = [
    "Attempt",
    "Cluster",
    "ClusterKey",
    "Commit",
    "Evidence",
    "Failure",
    "Fingerprint",
    "Intervention",
    "Job",
    "NeighbourKey",
    "OutboxItem",
    "PullRequest",
    "Quarantine",
    "Report",
    "Repository",
    "Roster",
    "Run",
    "StaleMark",
    "Tally",
    "Test",
    "TriageAction",
    "Variant",
    "Way",
    "WorkItem",
]
