"""Rules about CI jobs: which are shards of one variant, which only summarise others, and incidents."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.redaction import redact

# A job that only checks its siblings' results needs a runner and a few seconds.
_MAX_SUMMARY_DURATION = timedelta(minutes=2)
# One dead service fails far more tests at once than any handful of flakes.
INCIDENT_TESTS = 20
INCIDENT_SHARE = 0.2

# "shard 2", "group-3 of 8", "2/4". A bare number stays: it is as often a Node or Java version.
_SHARD = re.compile(
    r"""[ ,:_-]{0,3}(?:
        (?<![a-z])(?:shard|chunk|split|group|part|partition|slice|batch|bucket)[ :=\#_-]{0,3}\d{1,3}
            (?:\ ?(?:/|of)\ ?\d{1,3})?
        | (?<![\w.])(?P<index>\d{1,3})\ ?(?:/|of)\ ?(?P<count>\d{1,3})
    )(?![\w.])""",
    re.IGNORECASE | re.VERBOSE,
)


def variant_name(job_name: str) -> str:
    """Returns the job's name without a shard number: "test (linux, 2/4)" becomes "test (linux)"."""
    name = _SHARD.sub(_remove_shard, job_name)
    if name == job_name:
        return name
    name = re.sub(r"([(\[]), ", r"\1", name)  # "test (, linux)"
    name = name.replace("()", "").replace("[]", "").strip()
    return name or "tests"


def _remove_shard(match: re.Match[str]) -> str:
    if match["index"] and int(match["index"]) > int(match["count"]):
        return match[0]  # "17/8" can't be a shard
    return ""


def redact_job_name(name: str) -> str:
    """Return the name without its secrets, such as `deploy ([redacted]) #3f2a9c`.

    The short hash keeps apart two legs of a matrix that differ only in a secret. Otherwise a pass in one
    would prove that a failure in the other is a flake. Shards of one leg get the same hash.
    """
    redacted = redact(name)
    if redacted == name:
        return name
    digest = hashlib.sha256(variant_name(name[:300]).encode(errors="replace")).hexdigest()
    return f"{redacted} #{digest[:6]}"


def is_incident(failed_tests: int, all_tests: int) -> bool:
    """Returns whether so many of a job's tests failed that they probably share one outside cause."""
    return failed_tests > INCIDENT_TESTS and failed_tests > INCIDENT_SHARE * all_tests


@dataclass(frozen=True)
class JobFacts:
    """What is needed to tell whether a job only summarises the others."""

    started: datetime
    finished: datetime
    is_green: bool
    has_tests_or_cause: bool  # it ran tests, or failed for a cause that we recognise
    has_summary_log: bool  # we read its log, which shows no work and no error of its own
    tells_of_other_jobs: bool = False  # its log says that they failed, unlike a bare `exit 1`


def only_summarises_others(job: JobFacts, siblings: Sequence[JobFacts]) -> bool:
    """Returns whether a job is red only because it reports that another job of its run failed."""
    # Times alone prove nothing: a short check that waited in the queue has the same ones.
    if not job.has_summary_log or not _did_no_work(job):
        return False
    waited_for_a_failure = False
    for sibling in siblings:
        if sibling.finished <= job.started:
            if not sibling.is_green:
                waited_for_a_failure = True
        elif sibling.started < job.started and not _did_no_work(sibling) and not job.tells_of_other_jobs:
            return False  # it didn't wait for a job that was still working, and its log is no proof alone
    return waited_for_a_failure


def _did_no_work(job: JobFacts) -> bool:
    return not job.has_tests_or_cause and job.finished - job.started <= _MAX_SUMMARY_DURATION
