"""Repositories, runs, attempts and jobs."""

from datetime import datetime
from typing import Any

from django.db import transaction

from analysis.jobs import redact_job_name, variant_name
from analysis.redaction import redact
from history.models import Attempt, Job, PendingUpdate, Repository, Run, TestSet, Variant
from history.packing import IdSet
from history.store.branches import is_tracked
from history.store.rows import lock_repository, update_changed


def add_repository(full_name: str) -> Repository:
    return Repository.objects.get_or_create(full_name__iexact=full_name, defaults={"full_name": full_name})[0]


@transaction.atomic(savepoint=False)
def record_run(repository: Repository, key: str, *, created_at: datetime, **fields: Any) -> Run:
    """`fields` are `Run`'s. Once GitHub has described a run, an upload's guesses change nothing."""
    defaults = {
        **fields,
        "created_at": created_at,
        "is_tracked": lambda: is_tracked(Run(repository=repository, **fields)),  # it may take a query
    }
    run, is_new = Run.objects.get_or_create(repository=repository, key=key, defaults=defaults)
    if is_new:
        return run
    run.repository = repository
    fields = {name: value for name, value in fields.items() if value}
    if not fields.get("from_github"):
        if run.from_github:
            return run
        created_at, fields = min(created_at, run.created_at), _additions(run, fields)
    was_created_at = run.created_at
    changed = update_changed(run, created_at=created_at, **fields)
    if "workflow" in changed:
        for job in Job.objects.filter(attempt__run=run).select_related("variant", "test_set"):
            _move_job(job, _variant(run, job.name, job.variant.is_matched))
    if (changed | update_changed(run, is_tracked=is_tracked(run))) - {"title", "workflow_github_id"}:
        PendingUpdate.objects.create(repository=repository, run=run, since=min(created_at, was_created_at))
    if was_created_at.date() != created_at.date():
        PendingUpdate.objects.create(repository=repository, day=was_created_at.date())
    return run


def _move_job(job: Job, variant: Variant) -> None:
    """Move a job to another variant, along with the tests that it ran."""
    old_variant_id = job.variant_id
    update_changed(job, variant=variant)
    if job.test_set is None or old_variant_id == variant.pk:
        return
    ran = IdSet.unpack(job.test_set.ran)
    # A quiet green log counts as a pass for every test that its variant is known to run.
    test_sets_left = TestSet.objects.filter(jobs__variant=old_variant_id).values_list("ran", flat=True)
    no_longer_run = ran - IdSet.union(map(IdSet.unpack, test_sets_left.distinct()))
    both = Variant.objects.filter(pk__in=[old_variant_id, variant.pk]).order_by("pk")
    for locked in both.select_for_update(no_key=True):
        known = IdSet.unpack(locked.known_tests)
        if locked.pk == variant.pk:
            update_changed(locked, known_tests=IdSet.union([known, ran]).pack())
        else:
            update_changed(locked, known_tests=(known - no_longer_run).pack())


def _additions(run: Run, told: dict[str, Any]) -> dict[str, Any]:
    """Later files only fill gaps, and a run that any sender calls a change's is a change's."""
    added = {name: value for name, value in told.items() if not getattr(run, name)}
    if told.get("sha", "").startswith(run.sha):
        added["sha"] = told.get("sha", "")
    if "pull" in added:
        added["event"] = "pull_request"
    # The default branch is what we assume of files that name none, so it counts as a gap.
    default = run.repository.default_branch
    if named := [branch for branch in (run.branch, told.get("branch")) if branch and branch != default]:
        added["branch"] = named[0]
    elif run.pull_id or "pull" in added:
        added["branch"] = ""
    return added


def record_attempt(run: Run, number: int, *, started_at: datetime, **fields: Any) -> Attempt:
    """`fields` are `has_started`, `is_complete` and `conclusion`. A late event never undoes a conclusion."""
    attempt, is_new = Attempt.objects.get_or_create(
        run=run, number=number, defaults={"started_at": started_at, **fields}
    )
    attempt.run = run
    if not is_new and (fields.get("conclusion") or not attempt.conclusion):
        update_changed(attempt, started_at=min(started_at, attempt.started_at), **fields)
    return attempt


def record_job(
    attempt: Attempt,
    name: str,
    *,
    started_at: datetime,
    finished_at: datetime,
    github_id: int | None = None,
    is_matched: bool = True,
    **fields: Any,
) -> Job:
    """Call it inside `updating_attempt(attempt)`. `fields` are `Job`'s; empty ones leave what we know.

    Without `github_id` it stands in for a job that only files tell of. `is_matched=False` is for an
    artifact that fits no job.
    """
    fields = {field: value for field, value in fields.items() if value}
    name = redact_job_name(name)
    if "failed_step" in fields:
        fields["failed_step"] = redact(fields["failed_step"])
    key = f"id:{github_id}" if github_id else f"{'name' if is_matched else 'artifact'}:{name}"
    job = Job.objects.filter(attempt=attempt, key=key).first()
    if job is None:
        job = Job.objects.create(
            attempt=attempt,
            key=key,
            name=name,
            github_id=github_id,
            variant=_variant(attempt.run, name, is_matched),
            started_at=started_at,
            finished_at=finished_at,
            **fields,
        )
    elif github_id:
        update_changed(job, started_at=started_at, finished_at=finished_at, **fields)
    else:
        span = {
            "started_at": min(started_at, job.started_at),
            "finished_at": max(finished_at, job.finished_at),
        }
        update_changed(job, **span, **fields)
    job.attempt = attempt
    return job


def _variant(run: Run, job_name: str, is_matched: bool) -> Variant:
    identity: dict[str, Any] = {
        "repository_id": run.repository_id,
        "workflow": run.workflow[:300],
        "name": variant_name(job_name[:300]),
        "is_matched": is_matched,
    }
    if known := Variant.objects.filter(**identity).first():
        return known
    # Two workers that add the same variants in different orders would each wait for the other.
    lock_repository(run.repository_id)
    return Variant.objects.get_or_create(**identity)[0]
