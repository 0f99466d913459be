"""Gives the tests of a file that names no root folder the root that its job, or its sender, names.

A JUnit report never says where its runner ran, so its results are first stored under the oldest test of each
name. In a monorepo that may be another service's. Finalising moves them before anything counts them.
"""

import re
from dataclasses import replace
from itertools import chain

import numpy as np

from analysis import roots
from analysis.results import TestName
from history import bulk
from history.expressions import Among
from history.models import Failure, PendingUpdate, Report, Repository, Test, Variant
from history.packing import Tries
from history.store.job_files import JobFiles
from history.store.rows import lock_repository, update_changed
from history.store.suite_entries import mark_suite_entries
from history.store.tests import ids_of

Roots = dict[str, list[str]]  # by the name of a test runner
# A job in a temporary folder has a new root each time, so what a variant remembers needs a limit.
MOST_ROOTS = 100
_WORD = re.compile(r"[^\W_]+")


def move_files_to_roots(repository: Repository, jobs: list[JobFiles]) -> bool:
    """Move each of these jobs' files that names no root, if we can tell its root. True if any was moved."""
    has_moved = False
    for job_files in jobs:
        if _move_files_of_job(repository, job_files):
            has_moved = True
    return has_moved


def _move_files_of_job(repository: Repository, job_files: JobFiles) -> bool:
    variant = job_files.job.variant
    _remember_roots(variant, _merge([log.roots for log in job_files.logs]))
    roots_in_job = _merge([file.roots for file in job_files.files])
    has_moved = False
    for file in job_files.files:
        if file.roots or not file.cases:
            continue
        candidates = _roots_for(file, roots_in_job) or _roots_for(file, variant.roots)
        root = _choose_root(file, sorted(candidates))
        if root and root != file.moved_to_root:
            _move_to_root(repository, file, root)
            has_moved = True
    return has_moved


def apply_path_prefix(repository: Repository, file: Report, root: str) -> None:
    """Give a file the root that its sender names, unless its runner printed a subfolder."""
    if not any(map(roots.is_subfolder, chain(*file.roots.values()))):
        update_changed(file, roots={runner: [root] for runner in file.runners or [""]})
        _move_to_root(repository, file, root)


def _move_to_root(repository: Repository, file: Report, root: str) -> None:
    """Store the file's results under the tests of this root."""
    tries = Tries.unpack(file.tries)
    test_ids = tries.test_ids.tolist()
    failures = list(file.failures.exclude(test=None).values_list("pk", "test", "verdict"))
    failed_ids = [test_id for _, test_id, _ in failures]  # retention empties the tries
    new_ids = _ids_in_root(repository, {*test_ids, *failed_ids}, root)
    update_changed(file, moved_to_root=root)
    if not new_ids:
        return

    entries = Test.objects.filter(Among("pk", new_ids.keys() & failed_ids), is_suite_entry=True)
    mark_suite_entries([new_ids[pk] for pk in entries.values_list("pk", flat=True)])
    moved_ids = np.array([new_ids.get(test_id, test_id) for test_id in test_ids], np.int64)
    if test_ids:
        update_changed(file, tries=replace(tries, test_ids=moved_ids).pack())
    moved_failures = []
    outdated_ids = set()
    for failure_id, test_id, verdict in failures:
        if test_id in new_ids:
            moved_failures.append((new_ids[test_id], failure_id))
            if verdict:
                outdated_ids.add(test_id)
    bulk.update(Failure, moved_failures, ["test_id"])
    PendingUpdate.objects.add_all([PendingUpdate(repository=repository, test_id=pk) for pk in outdated_ids])


def _ids_in_root(repository: Repository, test_ids: set[int], root: str) -> dict[int, int]:
    """Return, for each of these tests that isn't the root's, the id of the root's test of that name."""
    elsewhere = Test.objects.filter(Among("pk", test_ids)).exclude(root=root)
    if not roots.is_known(root):
        elsewhere = elsewhere.exclude(root__in=[roots.UNKNOWN, roots.TOP])
    old_ids = []
    names = []
    for test_id, *name_fields in elsewhere.order_by("pk").values_list("pk", *TestName._fields):
        old_ids.append(test_id)
        names.append(TestName(*name_fields)._replace(root=root))
    new_ids = ids_of(repository, names).tolist()
    return {old: new for old, new in zip(old_ids, new_ids, strict=True) if old != new}


def _choose_root(file: Report, candidates: list[str]) -> str:
    """Pick the file's root among those in which its job runs tests. Return "" if nothing tells."""
    if len(candidates) <= 1:
        return "".join(candidates)
    failed_keys = set(file.failures.exclude(test=None).values_list("test__key", flat=True))
    if failed_keys:
        with_roots = Failure.objects.filter(job=file.job_id).exclude(report__roots={})
        failed_in_job = set(with_roots.values_list("test__root", "test__key"))
        candidates = [root for root in candidates if _has_all(failed_in_job, root, failed_keys)] or candidates
    # reports/services/api/junit.xml, junit-api.xml
    words = set(_WORD.findall(file.name))
    named = [root for root in candidates if _words_of_last_folder(root) <= words]
    for fitting in (candidates, named):
        if len(fitting) == 1:
            return fitting[0]
    return roots.UNKNOWN


def _words_of_last_folder(root: str) -> set[str]:
    return set(_WORD.findall(root.rpartition("/")[2])) or {root}


def _has_all(tests: set[tuple[str, str]], root: str, keys: set[str]) -> bool:
    return all((root, key) in tests for key in keys)


def _roots_for(file: Report, known: Roots) -> set[str]:
    """Return the roots of the file's runners. A job may run pytest in one folder and Jest in another."""
    found = set()
    for runner in file.runners:
        found.update(known.get(runner, []))
    return found


def _merge(all_roots: list[Roots]) -> Roots:
    merged: Roots = {}
    for some_roots in all_roots:
        for runner, its_roots in some_roots.items():
            merged[runner] = sorted({*merged.get(runner, []), *its_roots})
    return merged


def _remember_roots(variant: Variant, roots_in_logs: Roots) -> None:
    """Keep the roots for the variant's jobs that name none, as when the gate has a report before the log."""
    merged = _merge([variant.roots, roots_in_logs])
    if merged == variant.roots or any(len(its_roots) > MOST_ROOTS for its_roots in merged.values()):
        return
    # The repository's lock comes before any variant's. Another job may have added roots in the meantime.
    lock_repository(variant.repository_id)
    variant.refresh_from_db(fields=["roots"])
    is_first = not variant.roots
    merged = _merge([variant.roots, roots_in_logs])
    update_changed(variant, roots=merged)
    if is_first and any(map(roots.is_subfolder, chain(*merged.values()))):
        _recount_earlier_failures(variant)


def _recount_earlier_failures(variant: Variant) -> None:
    """Have the variant's earlier failures moved too, so that they don't excuse another service's test."""
    failures = Failure.objects.filter(job__variant=variant, test__isnull=False, report__roots={})
    updates = []
    for run_id in set(failures.values_list("job__attempt__run", flat=True)):
        updates.append(PendingUpdate(repository_id=variant.repository_id, run_id=run_id, needs_recount=True))
    PendingUpdate.objects.add_all(updates)
