"""What people do about tests and clusters. See docs/tasks/triage.md.

Each action takes `by`, a person's name, and returns the `TriageAction` that `undo` takes. It either
succeeds whole, or changes nothing and raises `TriageError` with a message for that person.
"""

from history.triage.actions import TriageError
from history.triage.clusters import merge, split
from history.triage.fields import link_issue, name_fix, rename, set_never_excuse, set_note
from history.triage.issues import new_issue_url
from history.triage.joining import join
from history.triage.keeping_apart import keep_apart
from history.triage.quarantines import (
    QuarantineEntry,
    current_quarantine,
    extend_quarantine,
    quarantinable_fingerprints,
    quarantinable_flakes,
    quarantine,
    quarantine_list,
    release,
)
from history.triage.undoing import undo

# Their names in the first release.
Quarantined = QuarantineEntry
Refused = TriageError
known_ways = quarantinable_fingerprints

__all__ = [
    "QuarantineEntry",
    "Quarantined",
    "Refused",
    "TriageError",
    "current_quarantine",
    "extend_quarantine",
    "join",
    "keep_apart",
    "known_ways",
    "link_issue",
    "merge",
    "name_fix",
    "new_issue_url",
    "quarantinable_fingerprints",
    "quarantinable_flakes",
    "quarantine",
    "quarantine_list",
    "release",
    "rename",
    "set_never_excuse",
    "set_note",
    "split",
    "undo",
]
