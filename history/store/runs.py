"""Stores repositories, runs, attempts and jobs."""

from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction

from analysis.jobs import redact_job_name, variant_name
from analysis.redaction import redact
from history.models import Attempt, Job, Repository, Run, TestSet, Variant
from history.packing import IdSet
from history.store.branches import is_tracked
from history.store.rows import lock_repository, update_changed

_FIELDS_THAT_AFFECT_NO_RESULT = {"title", "workflow_github_id"}  # of a run
LONGEST_VARIANT_PART = 300  # PostgreSQL limits the size of an index's entries


def add_repository(full_name: str) -> Repository:
    """Return the repository with this OWNER/NAME in any case, adding it if it is new."""
    repository, _ = Repository.objects.get_or_create(
        full_name__iexact=full_name, defaults={"full_name": full_name}
    )
    return repository


@transaction.atomic(savepoint=False)
def record_run(repository: Repository, key: str, *, created_at: datetime, **fields: Any) -> Run:
    """Add or update a run. `fields` are those of `Run`, and empty ones leave what is stored.

    Once GitHub has described a run, what an upload says of it changes nothing.
    """
    defaults = {
        **fields,
        "created_at": created_at,
        # As a function, so that its query is made only for a new run.
        "is_tracked": partial(is_tracked, Run(repository=repository, **fields)),
    }
    run, is_new = Run.objects.get_or_create(repository=repository, key=key, defaults=defaults)
    if is_new:
        return run
    run.repository = repository
    fields = _without_empty(fields)
    if fields.get("from_github"):
        _update_run(run, created_at, fields)
    elif not run.from_github:
        _update_run(run, min(created_at, run.created_at), _fields_to_take_from_upload(run, fields))
    return run


def _update_run(run: Run, created_at: datetime, fields: dict[str, Any]) -> None:
    old_created_at = run.created_at
    changed = update_changed(run, created_at=created_at, **fields)
    if "workflow" in changed:
        for job in Job.objects.filter(attempt__run=run).select_related("variant", "test_set"):
            _move_job(job, _variant(run, job.name, job.variant.is_matched))
    changed |= update_changed(run, is_tracked=is_tracked(run))
    if changed - _FIELDS_THAT_AFFECT_NO_RESULT:
        run.repository.pending_updates.create(run=run, since=min(created_at, old_created_at))
    if old_created_at.date() != created_at.date():
        run.repository.pending_updates.create(day=old_created_at.date())


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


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


def _fields_to_take_from_upload(run: Run, sent: dict[str, Any]) -> dict[str, Any]:
    """Return what a later upload may change about an uploaded run.

    It only fills gaps. But if any upload names a pull request or another branch, the run is not the
    default branch's.
    """
    fields = {name: value for name, value in sent.items() if not getattr(run, name)}
    sent_sha = sent.get("sha", "")
    if sent_sha.startswith(run.sha):  # the stored one may be abbreviated
        fields["sha"] = sent_sha
    if "pull" in fields:
        fields["event"] = "pull_request"

    # The default branch is what we assume of files that name none, so it counts as a gap.
    unnamed = ("", run.repository.default_branch)
    if run.branch not in unnamed:
        fields["branch"] = run.branch
    elif sent.get("branch", "") not in unnamed:
        fields["branch"] = sent["branch"]
    elif run.pull_id or "pull" in fields:
        fields["branch"] = ""
    return fields


def record_attempt(run: Run, number: int, *, started_at: datetime, **fields: Any) -> Attempt:
    """Add or update an attempt. A late event that has no conclusion never undoes one.

    `fields` are `has_started`, `is_complete` and `conclusion`.
    """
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
    """Add or update a job. Call it inside `updating_attempt(attempt)`.

    `fields` are those of `Job`, and empty ones leave what is stored. A job without `github_id` is one that
    we know only by its files. `is_matched=False` makes a placeholder for an artifact that fits no job.
    """
    fields = _without_empty(fields)
    name = redact_job_name(name)
    if "failed_step" in fields:
        fields["failed_step"] = redact(fields["failed_step"])
    if github_id:
        key = f"id:{github_id}"
    elif is_matched:
        key = f"name:{name}"
    else:
        key = f"artifact:{name}"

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
        # An uploaded job lasts from its first upload to its last.
        started_at = min(started_at, job.started_at)
        finished_at = max(finished_at, job.finished_at)
        update_changed(job, started_at=started_at, finished_at=finished_at, **fields)
    job.attempt = attempt
    return job


def _variant(run: Run, job_name: str, is_matched: bool) -> Variant:
    """Return the variant that a job of this name belongs to, adding it if it is new."""
    identity: dict[str, Any] = {
        "repository_id": run.repository_id,
        "workflow": run.workflow[:LONGEST_VARIANT_PART],
        "name": variant_name(job_name[:LONGEST_VARIANT_PART]),
        "is_matched": is_matched,
    }
    variant = Variant.objects.filter(**identity).first()
    if variant:
        return variant
    # Two workers that add the same variants in different orders would each wait for the other.
    lock_repository(run.repository_id)
    variant, _ = Variant.objects.get_or_create(**identity)
    return variant
