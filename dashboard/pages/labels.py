"""The words and colours in which the pages show each verdict, state and outcome."""

from typing import NamedTuple

from analysis.stats.enums import Lean, State
from history.queries.run_search import RUN_VERDICTS
from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.outcomes import RunOutcome


class Label(NamedTuple):
    text: str
    tone: str  # the class of the stylesheet that gives its colour
    explanation: str = ""  # shown as a tooltip


DISPLAY_VERDICTS = {
    DisplayVerdict.YOURS: Label(
        "Probably yours", "bad", "Nothing excuses it, and the clues point at what was changed."
    ),
    DisplayVerdict.NEW: Label("New", "bad", "Nothing in the history excuses it."),
    DisplayVerdict.UNKNOWN: Label("Unknown", "plain", "We couldn't read or judge it. Treat it as real."),
    DisplayVerdict.TOUCHED_FLAKE: Label("Flake or yours", "odd", "A known flake, in code that was changed."),
    DisplayVerdict.NEW_FLAKE: Label("New flake", "odd", "It passed on retry, but had never flaked this way."),
    DisplayVerdict.PROBABLE_FLAKE: Label("Probably a flake", "warn", "It isn't proven: re-run to confirm."),
    DisplayVerdict.BROKEN_ON_BASE: Label(
        "Broken on base", "info", "It already failed the same way in an earlier run."
    ),
    DisplayVerdict.KNOWN_FLAKE: Label("Known flake", "warn", "It has flaked the same way before."),
    DisplayVerdict.INFRASTRUCTURE: Label(
        "Infrastructure", "teal", "The network, the disk or the runner failed."
    ),
}
VERDICTS = {verdict: DISPLAY_VERDICTS[DisplayVerdict(verdict)] for verdict in RUN_VERDICTS}
LEANS = {
    Lean.YOURS: Label("Yours", "bad"),
    Lean.UNCLEAR: Label("Unclear", "plain"),
    Lean.NOT_YOURS: Label("Not yours", "warn"),
}
STATES = {
    State.BROKEN: Label("Broken", "bad", "It fails steadily on the default branch."),
    State.FLAKY: Label(
        "Flaky", "warn", "It has failed and passed on the same code, or keeps coming and going."
    ),
    State.RESOLVED: Label("Resolved", "good", "It used to flake, and has passed too often since to be luck."),
    State.SKIPPED: Label("Skipped", "plain", "The default branch skips it, so it earns no passes."),
    State.REMOVED: Label("Removed", "plain", "The default branch no longer has it."),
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
# Here the text is the symbol that stands before an answer.
RUN_STATUSES = {
    DisplayStatus.YOURS: Label("!", "bad"),
    DisplayStatus.NEW: Label("!", "bad"),
    DisplayStatus.UNSURE: Label("?", "plain"),
    DisplayStatus.RUNNING: Label("…", "info"),
    DisplayStatus.NEW_FLAKE: Label("!", "odd"),
    DisplayStatus.PROBABLE_FLAKE: Label("↻", "warn"),
    DisplayStatus.EXCUSED: Label("↻", "warn"),
    DisplayStatus.PASSED: Label("✓", "good"),
}
