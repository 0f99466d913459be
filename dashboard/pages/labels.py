"""The words and colours in which the pages show each verdict, state and outcome."""

from typing import NamedTuple

from analysis.stats.enums import State, Verdict
from analysis.stats.kinds import Kind
from verdicts.outcomes import RunOutcome
from verdicts.run_status import RunStatus


class Label(NamedTuple):
    text: str
    tone: str  # the class of the stylesheet that gives its colour
    explanation: str = ""  # shown as a tooltip


VERDICTS = {
    Verdict.NEW: Label("New", "bad", "Nothing in the history excuses it."),
    Verdict.UNKNOWN: Label("Unknown", "plain", "We couldn't read or judge it. Treat it as real."),
    Verdict.NEW_FLAKE: Label("New flake", "odd", "It passed on retry, but had never flaked this way."),
    Verdict.BROKEN_ON_BASE: Label("Broken on base", "info", "It fails the same way without this change."),
    Verdict.KNOWN_FLAKE: Label("Known flake", "warn", "It has flaked the same way outside this change."),
    Verdict.INFRASTRUCTURE: Label("Infrastructure", "teal", "The network, the disk or the runner failed."),
}
STATES = {
    State.BROKEN: Label("Broken", "bad", "It fails steadily on the default branch."),
    State.FLAKY: Label("Flaky", "warn", "It has both failed and passed on the same code."),
    State.RESOLVED: Label("Resolved", "good", "It used to flake, and has passed too often since to be luck."),
    State.HEALTHY: Label("Healthy", "plain", "It isn't known to flake."),
}
# Stored as healthy, a word that would mislead beside its failures.
NOT_FLAKY = Label("Not flaky", "plain", "It has failed, and isn't known to flake: its failures may be real.")
OUTCOMES = {
    RunOutcome.RUNNING: Label("Running", "info"),
    RunOutcome.FAILED: Label("Failed", "bad"),
    RunOutcome.CANCELLED: Label("Cancelled", "plain"),
    RunOutcome.UNREAD: Label("Not read", "plain", "We have none of its jobs."),
    RunOutcome.INCOMPLETE: Label("Incomplete", "plain", "A job that usually reports never did."),
    RunOutcome.PASSED_ON_RERUN: Label("Passed on re-run", "warn"),
    RunOutcome.PASSED: Label("Passed", "good"),
}
KINDS = {
    Kind.TIMEOUT: "A timeout.",
    Kind.PORT: "A port that was already in use.",
    Kind.NETWORK: "Trouble with the network.",
    Kind.ORDERING: "State left behind, or things in the wrong order.",
    Kind.RESOURCE: "A shortage of memory, disk or handles.",
}
# Here the text is the symbol that stands before an answer.
RUN_STATUSES = {
    RunStatus.NEW: Label("!", "bad"),
    RunStatus.UNSURE: Label("?", "plain"),
    RunStatus.RUNNING: Label("…", "info"),
    RunStatus.NEW_FLAKE: Label("!", "odd"),
    RunStatus.EXCUSED: Label("↻", "warn"),
    RunStatus.PASSED: Label("✓", "good"),
}
