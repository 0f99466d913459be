"""Gives stored tests, jobs and variants the names that their next report will have."""

import re
from functools import lru_cache

from django.db import transaction
from django.db.models import QuerySet

from analysis.identity import from_parts
from analysis.jobs import redact_job_name
from analysis.redaction import redact
from history import triage
from history.models import Attempt, Job, Test, Variant
from history.packing import IdSet
from history.store.rows import lock_repository, update_changed

JOINED_BY = "Flakeboard"  # in a test's triage history, in the place of a person's name

# What `analysis.identity` leaves for the middle of an overlong name, such as one that holds a long JWT.
_CUT_MIDDLE = re.compile(r"…([0-9a-f]{16})…")


def redact_tests(tests: QuerySet[Test]) -> None:
    for test_id, *parts in list(tests.values_list("pk", "classname", "title", "file")):
        if any(_redact_part(part) != part for part in parts):
            _rename_test(test_id)


@lru_cache(1024)  # tests share their classes and files
def _redact_part(part: str) -> str:
    cut = _CUT_MIDDLE.search(part)
    if cut:
        # If the cut fell inside a secret, both its ends must go. The hash passes for the secret's middle.
        redacted = redact(part.replace(cut[0], cut[1]))
        if cut[1] not in redacted:
            return redacted
    return redact(part)


@transaction.atomic
def _rename_test(test_id: int) -> None:
    test = Test.objects.filter(pk=test_id).first()
    if test is None:
        return
    lock_repository(test.repository_id)
    test.refresh_from_db()
    name = from_parts(
        _redact_part(test.classname), _redact_part(test.title), _redact_part(test.file), test.runner
    )._replace(root=test.root)
    in_same_root = Test.objects.filter(repository=test.repository_id, root=test.root)
    namesake = in_same_root.filter(key=name.key).exclude(pk=test.pk).first()
    if namesake is None:
        update_changed(test, **name._asdict())
    else:
        # The older row keeps the key, and the newer becomes an old name of it.
        older, newer = sorted([test, namesake], key=lambda row: row.pk)
        update_changed(newer, **name._replace(key=f"{name.key} #{newer.pk}")._asdict())
        update_changed(older, **name._asdict())
        _join(older, newer)
    test.repository.pending_updates.create(test=test)


def _join(older: Test, newer: Test) -> None:
    # A person may already have joined either to another test.
    kept = older.joined_to or older
    joined = newer.joined_to or newer
    if kept.pk != joined.pk:
        triage.join(kept, joined, by=JOINED_BY)


def redact_variants(variants: QuerySet[Variant]) -> None:
    for variant_id, repository_id, name in list(variants.values_list("pk", "repository", "name")):
        redacted = redact_job_name(name)
        if redacted != name:
            _rename_variant(repository_id, variant_id, redacted)


@transaction.atomic
def _rename_variant(repository_id: int, variant_id: int, name: str) -> None:
    lock_repository(repository_id)
    variant = Variant.objects.filter(pk=variant_id).first()
    if variant is None:
        return
    # A job that came in since the upgrade has started a variant under the new name.
    namesakes = Variant.objects.filter(
        repository=repository_id, workflow=variant.workflow, name=name, is_matched=variant.is_matched
    )
    for namesake in namesakes.exclude(pk=variant_id):
        namesake.jobs.update(variant=variant)
        known_tests = IdSet.union([IdSet.unpack(variant.known_tests), IdSet.unpack(namesake.known_tests)])
        update_changed(variant, known_tests=known_tests.pack())
        namesake.delete()
    update_changed(variant, name=name)
    variant.repository.pending_updates.create(is_everything=True)


def redact_jobs(jobs: QuerySet[Job]) -> None:
    # The same few names come up in every run.
    for name in set(jobs.values_list("name", flat=True)):
        redacted = redact_job_name(name)
        if redacted != name:
            for job in jobs.filter(name=name):
                _rename_job(job, redacted)
    for step in set(jobs.values_list("failed_step", flat=True)):
        if redact(step) != step:
            jobs.filter(failed_step=step).update(failed_step=redact(step))


def _rename_job(job: Job, name: str) -> None:
    key = job.key
    if not job.github_id:  # its key is `name:` or `artifact:`, and then its name
        key = f"{job.key.partition(':')[0]}:{name}"
        if Job.objects.filter(attempt=job.attempt_id, key=key).exclude(pk=job.pk).exists():
            key = f"{key} #{job.pk}"  # more of its files came in since the upgrade
    update_changed(job, name=name, key=key)


def redact_missing_jobs(attempts: QuerySet[Attempt]) -> None:
    for attempt_id, job_names in list(attempts.values_list("pk", "missing_jobs")):
        redacted = [redact_job_name(name) for name in job_names]
        if redacted != job_names:
            attempts.filter(pk=attempt_id).update(missing_jobs=redacted)
