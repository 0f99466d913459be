"""The likely kind of a flake, from the words of its error. A label to start from, never an excuse."""

import re
from enum import StrEnum

from analysis.results import Cause

_CHARACTERS_READ = 2000


class Kind(StrEnum):
    PORT = "port"
    RESOURCE = "resource"
    NETWORK = "network"
    TIMEOUT = "timeout"
    ORDERING = "ordering"


KIND_SENTENCES = {
    Kind.TIMEOUT: "A timeout.",
    Kind.PORT: "A port that was already in use.",
    Kind.NETWORK: "Trouble with the network.",
    Kind.ORDERING: "State left behind, or things in the wrong order.",
    Kind.RESOURCE: "A shortage of memory, disk or handles.",
}
_BY_CAUSE = {
    Cause.TIMEOUT: Kind.TIMEOUT,
    Cause.NETWORK: Kind.NETWORK,
    Cause.OOM: Kind.RESOURCE,
    Cause.DISK: Kind.RESOURCE,
}
# The first that fits wins, so the more specific come first: "connection timed out" is the network's.
_BY_WORDS = {
    Kind.PORT: r"address (?:already )?in use|EADDRINUSE|BindException|(?:failed|unable) to bind"
    r"|port (?:\S{1,12} )?(?:is )?(?:already|still|in use)|only one usage of each socket address|WorkerInUse",
    Kind.RESOURCE: r"out ?of ?memory|MemoryError|cannot allocate|bad_alloc|no space left|too many open files"
    r"|\bE(?:NOSPC|NOMEM|MFILE|BUSY)\b|resource (?:temporarily unavailable|busy)|WinError 32|file is in use"
    r"|used by another process|database is locked|too many (?:connections|clients)|quota exceeded",
    Kind.NETWORK: r"connect(?:ion)? ?(?:refused|reset|aborted|closed|error|exception|timed? ?out)"
    r"|\bE(?:CONN[A-Z]{1,9}|NOTFOUND|AI_AGAIN|HOSTUNREACH)\b|UnknownHost|name resolution|getaddrinfo"
    r"|could not resolve|(?:failed|unable) to connect|network is unreachable|socket hang up|RpcError"
    r"|broken ?pipe|SocketException|SSLError|bad gateway|service unavailable",
    Kind.TIMEOUT: r"timed? ?out|deadline ?exceeded|took too long|\bhung\b",
    Kind.ORDERING: r"deadlock|data race|race (?:condition|detected)|ConcurrentModification|concurrent map"
    r"|changed size during iteration|already (?:exists|registered|initiali[sz]ed)|duplicate key"
    r"|unique constraint|(?:same|different|wrong|out of) order",
}
_PATTERNS = {kind: re.compile(words, re.IGNORECASE) for kind, words in _BY_WORDS.items()}


def likely_kind(cause: Cause, error: str) -> Kind | None:
    """Return the kind that a failure's cause or words suggest, if any.

    `error` is the exception and its message. The names in its frames would say nothing of the cause.
    """
    if cause in _BY_CAUSE:
        return _BY_CAUSE[cause]
    for kind, pattern in _PATTERNS.items():
        if pattern.search(error[:_CHARACTERS_READ]):
            return kind
    return None
