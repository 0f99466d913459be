"""Finds where a failure was first seen, for the comment."""

from analysis.stats.enums import Verdict
from history.expressions import Among
from history.models import Failure
from verdicts.failures import FailureVerdict


def first_seen_in(judged: FailureVerdict) -> str:
    """Return the commit on which the test first failed this way, or "" if we don't know."""
    fingerprint_ids = {judged.fingerprint.pk}
    if judged.test:
        failures = Failure.objects.counted().filter(test__in=judged.test.all_ids())
        for mode in judged.test.failure_modes.all():
            if judged.fingerprint.pk in mode.fingerprint_ids:
                fingerprint_ids |= mode.fingerprint_ids
    else:
        failures = Failure.objects.counted().filter(test=None)
    failures = failures.filter(Among("fingerprint", fingerprint_ids))
    first = failures.order_by("at").values_list("job__attempt__run__sha", "job__attempt__run__pull").first()
    if first is None:
        return ""
    sha, pull_id = first
    is_in_this_pull = pull_id and pull_id == judged.failure.job.attempt.run.pull_id
    # A known flake is older than this change. Its match isn't summarised yet, or is under an old name.
    if is_in_this_pull and judged.verdict is Verdict.KNOWN_FLAKE:
        return ""
    return sha
