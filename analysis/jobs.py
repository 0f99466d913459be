"""What a job's name and shape tell."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.redaction import redact

# A job that only checks its siblings' results needs a runner and a few seconds.
BRIEF = timedelta(minutes=2)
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
    """The job's name less any shard number."""

    def drop(match: re.Match[str]) -> str:
        return match[0] if match["index"] and int(match["index"]) > int(match["count"]) else ""

    name = _SHARD.sub(drop, job_name)
    if name == job_name:
        return name
    return re.sub(r"([(\[]), ", r"\1", name).replace("()", "").replace("[]", "").strip() or "tests"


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
    return failed_tests > INCIDENT_TESTS and failed_tests > INCIDENT_SHARE * all_tests


@dataclass(frozen=True)
class Shape:
    started: datetime
    finished: datetime
    is_green: bool
    says_anything: bool  # it ran tests, or failed for a cause that we recognise
    has_summary_log: bool  # we read its log, which shows no work and no error of its own


def only_sums_up(job: Shape, siblings: Sequence[Shape]) -> bool:
    """It is red only because another job is: it waited for them, did nothing, and one had failed."""

    def is_idle(each: Shape) -> bool:
        return not each.says_anything and each.finished - each.started <= BRIEF

    waited_for = [each for each in siblings if each.finished <= job.started]
    return (
        is_idle(job)
        # A short check that merely waited in the queue has the same times, and may have any name.
        and job.has_summary_log
        and any(not each.is_green for each in waited_for)
        and all(is_idle(each) or each.started >= job.started for each in siblings if each not in waited_for)
    )
