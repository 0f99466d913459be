"""Adds a child process's error to a failure that release 0.1.0 stored without it.

Today the error is part of the fingerprint, so an old flake would not be recognised again. It is usually
still in the excerpt of the job's log.
"""

from dataclasses import replace

from analysis import results
from analysis.child_errors import find_child_error_in_log, is_about_a_process
from history.models import Failure
from history.store.files import pack_text


def with_child_error(failure: Failure) -> results.Failure:
    """Return the failure as today's readers would give it. If that differs, its text is stored again."""
    stored = failure.as_read
    if failure.test_id is None or not is_about_a_process(stored.message, stored.text):
        return stored
    # A report has no excerpt, but the log of the same job may have one.
    from_log = (
        Failure.objects.filter(job=failure.job_id, test=failure.test_id).exclude(packed_excerpt=b"").first()
    )
    excerpt = from_log.as_read.excerpt if from_log else None
    if excerpt is None:
        return stored

    lines_from_error = excerpt.text.split("\n")[excerpt.cause_line - excerpt.first_line :]
    error = find_child_error_in_log(lines_from_error)
    if not error or error in stored.text:
        return stored
    completed = replace(stored, text=stored.text + results.ERROR_SEPARATOR + error)
    # If its text has just been redacted again, that must not be undone.
    unchanged = Failure.objects.filter(pk=failure.pk, packed_text=failure.packed_text)
    unchanged.update(packed_text=pack_text(completed))
    return completed
