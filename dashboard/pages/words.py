"""How the pages say and colour each verdict, state and outcome. A tone is a class of the stylesheet."""

from typing import NamedTuple

from analysis.stats.enums import State, Verdict
from analysis.stats.kinds import Kind
from verdicts.outcomes import RunOutcome
from verdicts.run_status import RunStatus


class Word(NamedTuple):
    label: str
    tone: str
    meaning: str = ""


VERDICTS = {
    Verdict.NEW: Word("New", "bad", "Nothing in the history excuses it."),
    Verdict.UNKNOWN: Word("Unknown", "plain", "We couldn't read or judge it. Treat it as real."),
    Verdict.NEW_FLAKE: Word("New flake", "odd", "It passed on retry, but had never flaked this way."),
    Verdict.BROKEN_ON_BASE: Word("Broken on base", "info", "It fails the same way without this change."),
    Verdict.KNOWN_FLAKE: Word("Known flake", "warn", "It has flaked the same way outside this change."),
    Verdict.INFRASTRUCTURE: Word("Infrastructure", "teal", "The network, the disk or the runner failed."),
}
STATES = {
    State.BROKEN: Word("Broken", "bad", "It fails steadily on the default branch."),
    State.FLAKY: Word("Flaky", "warn", "It has both failed and passed on the same code."),
    State.RESOLVED: Word("Resolved", "good", "It used to flake, and has passed too often since to be luck."),
    State.HEALTHY: Word("Healthy", "plain", "It isn't known to flake."),
}
# Stored as healthy, a word that would mislead beside its failures.
NOT_FLAKY = Word("Not flaky", "plain", "It has failed, and isn't known to flake: its failures may be real.")
OUTCOMES = {
    RunOutcome.RUNNING: Word("Running", "info"),
    RunOutcome.FAILED: Word("Failed", "bad"),
    RunOutcome.CANCELLED: Word("Cancelled", "plain"),
    RunOutcome.UNREAD: Word("Not read", "plain", "We have none of its jobs."),
    RunOutcome.INCOMPLETE: Word("Incomplete", "plain", "A job that usually reports never did."),
    RunOutcome.PASSED_ON_RERUN: Word("Passed on re-run", "warn"),
    RunOutcome.PASSED: Word("Passed", "good"),
}
KINDS = {
    Kind.TIMEOUT: "A timeout.",
    Kind.PORT: "A port that was already in use.",
    Kind.NETWORK: "Trouble with the network.",
    Kind.ORDERING: "State left behind, or things in the wrong order.",
    Kind.RESOURCE: "A shortage of memory, disk or handles.",
}
# The label is the sign that stands before an answer.
RUN_STATUSES = {
    RunStatus.NEW: Word("!", "bad"),
    RunStatus.UNSURE: Word("?", "plain"),
    RunStatus.RUNNING: Word("…", "info"),
    RunStatus.NEW_FLAKE: Word("!", "odd"),
    RunStatus.EXCUSED: Word("↻", "warn"),
    RunStatus.PASSED: Word("✓", "good"),
}
