"""The record of what the gate, the check run and automatic re-runs did."""

import logging

from history.models import AutomationEvent, Repository, Run

logger = logging.getLogger(__name__)


def record_automation(
    repository: Repository,
    kind: AutomationEvent.Kind,
    run: Run | None,
    attempt_number: int,
    *,
    passed: bool,
    reason: str,
    is_dry_run: bool,
) -> None:
    """Asking again about the same attempt, and getting the same answer, adds no second record."""
    fields = {
        "repository": repository,
        "kind": kind,
        "run": run,
        "attempt_number": attempt_number,
        "passed": passed,
        "reason": reason,
        "is_dry_run": is_dry_run,
    }
    if run is None or not AutomationEvent.objects.filter(**fields).exists():
        AutomationEvent.objects.create(**fields)
        where = {"repository": repository.full_name, "run": run.key if run else "", "attempt": attempt_number}
        logger.info(
            f"{kind.label} decided",
            extra={**where, "passed": passed, "reason": reason, "dry_run": is_dry_run},
        )
