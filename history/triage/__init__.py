"""What people do about tests and clusters. See docs/triage.md.

Each action takes `by`, a person's name, and returns the `TriageAction` that `undo` takes. Each is all or
nothing, and raises `Refused` with a message for that person.
"""

from history.triage.clusters import merge, split
from history.triage.fields import link_issue, name_fix, rename, set_never_excuse, set_note
from history.triage.issues import new_issue_url
from history.triage.joining import join
from history.triage.quarantines import Quarantined, known_ways, quarantine, quarantine_list, release
from history.triage.records import Refused
from history.triage.undoing import undo

__all__ = [
    "Quarantined",
    "Refused",
    "join",
    "known_ways",
    "link_issue",
    "merge",
    "name_fix",
    "new_issue_url",
    "quarantine",
    "quarantine_list",
    "release",
    "rename",
    "set_never_excuse",
    "set_note",
    "split",
    "undo",
]
