"""Reads the address of a run, job, pull request or commit on GitHub, or of one of our own pages."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import unquote


class Kind(StrEnum):
    RUN = "run"
    JOB = "job"
    PULL = "pull"
    COMMIT = "commit"
    TEST = "test"
    CLUSTER = "cluster"
    FAILURE = "failure"


@dataclass(frozen=True)
class Address:
    repository: str  # OWNER/NAME, or "" if the address doesn't say
    kind: Kind
    key: str  # a run's key, a SHA in lower case, or a number
    attempt: int | None = None  # of a run
    job_id: int | None = None  # GitHub's, in a run


# A longer number doesn't fit its column.
ID = "[0-9]{1,18}"
PULL_NUMBER = "[0-9]{1,9}"
SHA = "[0-9a-fA-F]{7,64}"

_REPOSITORY = r"(?P<repository>[\w.-]++/[\w.-]++)"
# Without a scheme, only its dot or its port tells a host from a folder.
_HOST = r"(?:https?://[^/\s]++|[\w-]++(?>\.[\w-]++)++(?::\d++)?|[\w-]++:\d++|localhost)"
_START = rf"(?:{_HOST}(?:/r|(?:/api/v[13])?/repos)?/|/r/){_REPOSITORY}"
_START_ON_GITHUB = rf"(?:{_HOST}(?:(?:/api/v3)?/repos)?)?/?{_REPOSITORY}"  # the rest of its path is telling
_START_HERE = rf"{_HOST}?/r/{_REPOSITORY}"
_REST = r"(?P<rest>[/?#]\S*+)?"
_FORMS = (
    (Kind.RUN, rf"{_START_ON_GITHUB}/actions/runs/(?P<key>[^/\s?#]++){_REST}"),
    (Kind.RUN, rf"{_START}/runs/(?P<key>[^/\s?#]++){_REST}"),
    (Kind.JOB, rf"{_START_ON_GITHUB}/(?:actions/jobs|check-runs)/(?P<key>{ID}){_REST}"),
    (Kind.PULL, rf"{_START_ON_GITHUB}/pulls?/(?P<key>{PULL_NUMBER})(?:\.patch|\.diff)?{_REST}"),
    (Kind.PULL, rf"{_START}/pulls/(?P<key>{PULL_NUMBER}){_REST}"),
    (Kind.PULL, rf"(?:{_REPOSITORY}#|#|(?i:pr|pull request) ?#?)(?P<key>{PULL_NUMBER})"),
    (Kind.COMMIT, rf"{_START_ON_GITHUB}/(?:commits?|tree)/(?P<key>{SHA})(?:\.patch|\.diff)?{_REST}"),
    (Kind.COMMIT, rf"(?:{_REPOSITORY}@|(?i:commit) )(?P<key>{SHA})"),
    (Kind.TEST, rf"{_START_HERE}/tests/(?P<key>{ID}){_REST}"),
    (Kind.CLUSTER, rf"{_START_HERE}/clusters/(?P<key>{ID}){_REST}"),
    (Kind.CLUSTER, rf"(?:{_REPOSITORY} )?(?i:cluster) #?(?P<key>{ID})"),
    (Kind.FAILURE, rf"{_START_HERE}/failures/(?P<key>{ID}){_REST}"),
)
_PATTERNS = [(kind, re.compile(form, re.ASCII)) for kind, form in _FORMS]
# /attempts/2 on GitHub, and #attempt-2 here
_ATTEMPT = re.compile(r"(?:/attempts/|#attempt-)([0-9]{1,4})\b")
_JOB = re.compile(rf"/jobs?/({ID})\b")


def read_address(text: str) -> Address | None:
    """Returns what the text is the address of, or None if it is anything more or less than an address."""
    # As copied from a chat or the end of a sentence.
    text = text.strip().lstrip("<(`'\"").rstrip(">)`'\".,")
    for kind, pattern in _PATTERNS:
        match = pattern.fullmatch(text)
        if not match:
            continue
        key = unquote(match["key"]).replace("\0", "")
        if kind is Kind.COMMIT:
            key = key.lower()
        rest = match.groupdict().get("rest") or ""
        return Address(match["repository"] or "", kind, key, _number(_ATTEMPT, rest), _number(_JOB, rest))
    return None


def find_address(text: str) -> Address | None:
    """Like `read_address`, for text that can be nothing else, such as the argument of `why`.

    The address may lack its host, and may have other words around it or other folders before its repository.
    """
    address = read_address(text)
    if address:
        return address
    for word in text.split():
        parts = word.partition("?")[0].split("/")
        for start in range(len(parts)):
            path = "/".join(parts[start:])
            address = read_address(f"https://any-host/{path}")
            if address:
                return address
    return None


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(match[1]) if match else None
