"""Names from the first release. They are kept for other people's programs, and we don't use them."""

from typing import Any

from django.db.models import Model

from history.models.failures import Failure, FailureMode, Fingerprint
from history.models.repositories import Repository
from history.models.results import Test, TestSet
from history.models.rollups import DailyRollup, PendingUpdate
from history.models.runs import Job, Run
from history.models.triage import AutomationEvent
from work_queue.models import WorkItem

Intervention = AutomationEvent
Roster = TestSet
StaleMark = PendingUpdate
Tally = DailyRollup
Way = FailureMode


def _add_alias(model: type[Model], old_name: str, new_name: str) -> None:
    """Make the old name work as an attribute, and as an argument of the model's constructor."""

    def get_value(instance: Model) -> Any:
        return getattr(instance, new_name)

    def set_value(instance: Model, value: Any) -> None:
        setattr(instance, new_name, value)

    setattr(model, old_name, property(get_value, set_value))


_add_alias(Failure, "grounds", "explanation")
_add_alias(Fingerprint, "ways", "failure_modes")
_add_alias(Job, "coverage", "implied_passes")
_add_alias(Job, "roster", "test_set")
_add_alias(Job, "roster_id", "test_set_id")
_add_alias(Repository, "interventions", "automation_events")
_add_alias(Repository, "rosters", "test_sets")
_add_alias(Repository, "stale_marks", "pending_updates")
_add_alias(Repository, "tallies", "rollups")
_add_alias(Run, "interventions", "automation_events")
_add_alias(Test, "ways", "failure_modes")
_add_alias(WorkItem, "puts", "version")
Job.Coverage = Job.ImpliedPasses  # type: ignore[attr-defined]
