"""The sections of a brief that quote CI: traces, what varies between them, and the log."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

from analysis.grouping.masks import mask_noise
from analysis.markdown import code, fenced
from analysis.stats.enums import State
from analysis.traces import without_colour
from analysis.wording import count
from history.models import Cluster, FailureMode
from history.queries.failure_output import FailureOutput, Line
from verdicts.brief.loading import Brief
from verdicts.brief.words import bullets, day, where_and_when

MOST_TRACES = 3
LINES_OF_FIRST_TRACE = 30
LINES_OF_OTHER_TRACES = 14
LINES_OF_LOG = 20
FEWEST_REPEATED_LINES = 3  # fewer are quicker to read again than to look up
LONGEST_LINE = 240  # an assertion's two values must fit
MOST_VARYING_LINES = 3
MOST_VERSIONS = 4  # of one line

_MODE_STATES: dict[str, str] = {
    State.BROKEN: "Broken",
    State.FLAKY: "Known flake",
    State.RESOLVED: "Resolved",
}


def how_it_fails(brief: Brief) -> Iterator[str]:
    if not brief.samples:
        return
    yield "## How it fails"
    if brief.failure_modes:
        yield bullets([_describe_mode(mode, number) for number, mode in enumerate(brief.failure_modes, 1)])
    if brief.modes_left_out:
        yield f"Its page lists {count(brief.modes_left_out, 'more way')} in which it has failed."

    for number, output in enumerate(_choose_traces(brief.samples), 1):
        caption = f"**Trace {number}** (data), from {where_and_when(brief.repository, output.failure)}"
        if isinstance(brief.subject, Cluster) and output.failure.test:
            caption += f", in {code(output.failure.test.name)}"
        yield f"{caption}:"
        most_lines = LINES_OF_FIRST_TRACE if number == 1 else LINES_OF_OTHER_TRACES
        yield fenced(_trace_lines(output, most_lines), LONGEST_LINE)
    yield from _what_varies(brief.samples[0])


def log_around_it(brief: Brief) -> Iterator[str]:
    if not brief.samples:
        return
    yield "## The log around it"
    for output in brief.samples[0]:
        if output.log:
            yield f"From {where_and_when(brief.repository, output.failure)} (data):"
            log = _without_repeated_trace(output.log, _trace_lines(brief.samples[0][0], LINES_OF_FIRST_TRACE))
            yield fenced(most_relevant_lines(log, LINES_OF_LOG), LONGEST_LINE)
            return
    yield "We have no log of its latest failures: only reports came in, or the logs are no longer kept."


def _describe_mode(mode: FailureMode, trace_number: int) -> str:
    state = _MODE_STATES.get(mode.state, "Not a known flake")
    return (
        f"{code(mode.fingerprint.title)} (trace {trace_number}, cluster {mode.fingerprint.cluster_id}). "
        f"{state}, seen {count(mode.failures, 'time')}, last on {day(mode.last_at)}."
    )


def _without_repeated_trace(log: list[Line], trace: list[str]) -> list[Line]:
    """Shorten each passage that the trace has shown to one line, to leave room for what else was printed."""
    shown = {text.strip() for text in trace}
    lines = []
    not_blank = [line for line in log if line.text.strip()]
    for is_shown, group in groupby(not_blank, key=lambda line: line.text.strip() in shown):
        passage = list(group)
        if is_shown and len(passage) >= FEWEST_REPEATED_LINES:
            role = "error" if any(line.role == "error" for line in passage) else ""
            passage = [Line(passage[0].number, "[… as in trace 1]", role)]
        lines += passage
    return lines


def _choose_traces(samples: list[list[FailureOutput]]) -> list[FailureOutput]:
    """Return the latest of each way of failing, and then others of the first way that read differently."""
    chosen = [outputs[0] for outputs in samples]
    seen = [_without_noise(_trace_lines(samples[0][0], LINES_OF_OTHER_TRACES))]
    for output in samples[0][1:]:
        lines = _without_noise(_trace_lines(output, LINES_OF_OTHER_TRACES))
        if lines not in seen:
            seen.append(lines)
            chosen.append(output)
    return chosen[:MOST_TRACES]


def _what_varies(outputs: list[FailureOutput]) -> Iterator[str]:
    if len(outputs) < 2:
        return
    traces = [_trace_lines(output, LINES_OF_FIRST_TRACE) for output in outputs]
    compared = f"the latest {len(outputs)} failures like trace 1"
    if all(trace == traces[0] for trace in traces):
        yield f"**What varies:** nothing. These lines are the same in {compared}."
        return
    if all(_without_noise(trace) == _without_noise(traces[0]) for trace in traces):
        yield f"**What varies:** only addresses, folders, UUIDs or times, in {compared}."
        return
    varying = varying_lines(traces)
    if not varying:
        yield f"**What varies:** {compared} differ in whole passages, not in single values."
        return

    shown: list[str] = []
    for versions in varying[:MOST_VARYING_LINES]:
        shown += [*versions[:MOST_VERSIONS], ""]
    caption = f"**What varies** in {compared}"
    if len(varying) > MOST_VARYING_LINES:
        caption += f", for {MOST_VARYING_LINES} of the {len(varying)} lines that do"
    yield f"{caption} (data):"
    yield fenced(shown[:-1], LONGEST_LINE)


def varying_lines(traces: list[list[str]]) -> list[list[str]]:
    """For each line of the first trace that another has in a different version, return its versions."""
    first = traces[0]
    masked_first = _without_noise(first)
    versions_by_index: dict[int, dict[str, str]] = {}  # each version, by its masked text
    for other in traces[1:]:
        matcher = SequenceMatcher(None, masked_first, _without_noise(other))
        for kind, start, end, other_start, other_end in matcher.get_opcodes():
            if kind != "replace" or end - start != other_end - other_start:
                continue
            for index, version in enumerate(other[other_start:other_end], start):
                versions = versions_by_index.setdefault(index, {masked_first[index]: first[index]})
                versions.setdefault(mask_noise(version), version)
    return [list(versions_by_index[index].values()) for index in sorted(versions_by_index)]


def _without_noise(lines: list[str]) -> list[str]:
    return [mask_noise(line) for line in lines]


def _trace_lines(output: FailureOutput, most_lines: int) -> list[str]:
    lines = most_relevant_lines(output.trace, most_lines)
    if lines:
        return lines
    message = without_colour(output.message).strip() or output.failure.fingerprint.title
    return message.split("\n")[:most_lines]


def most_relevant_lines(lines: list[Line], most_lines: int) -> list[str]:
    """Return the lines nearest to an error or to the project's own frames, with a mark for each gap."""
    lines = [line for line in lines if line.text.strip()]
    errors = [index for index, line in enumerate(lines) if line.role == "error"][:most_lines] or [0]
    own_frames = {index for index, line in enumerate(lines) if line.role == "own"}

    def remoteness(index: int) -> tuple[int, int]:
        from_error = min(abs(index - error) for error in errors)
        if from_error <= 2:
            return 0, from_error
        # A frame's source is on the line after it.
        if index in own_frames or index - 1 in own_frames:
            return 1, from_error
        return 2, from_error

    kept = sorted(sorted(range(len(lines)), key=remoteness)[:most_lines])
    texts = []
    expected = 0
    for index in kept:
        if index > expected:
            texts.append("[…]")
        texts.append(without_colour(lines[index].text))
        expected = index + 1
    if expected < len(lines):
        texts.append("[…]")
    return texts
