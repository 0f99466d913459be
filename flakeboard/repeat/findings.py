"""Says what the repeats showed: as text, as JSON and as an exit status."""

from dataclasses import dataclass, field
from typing import Any

from analysis.repeats.counting import RepeatCounts, WayOfFailing
from analysis.repeats.luck import rate_to_beat
from analysis.repeats.reading import Result, WantedTest
from analysis.stats.rates import Rate, runs_to_see
from analysis.wording import count, one_line, percent

CANNOT_TELL = 125  # with this status, `git bisect run` skips a commit
WAYS_SHOWN = 10  # the JSON has all

_IN_CI = {
    "same": "This is the flake that CI sees.",
    "alike": "This is probably the flake that CI sees, though a line number or a value differs.",
    "not_a_flake": "CI has seen this failure too, but never proven it to be a flake.",
    "other": "This is not the flake that CI sees: there the test fails in another way.",
    "unknown": "CI hasn't seen this flake.",
    "generic": "This failure says too little to be compared with CI's.",
}


@dataclass
class Findings:
    counts: RepeatCounts
    times: int  # as many as were asked for
    wanted: WantedTest | None
    stop_signal: int = 0
    rate_in_ci: Rate = field(default_factory=lambda: Rate(0, 0))
    in_ci: list[str] = field(default_factory=list)  # keys of `_IN_CI`, for the first ways of failing
    reported: dict[str, Any] | None = None  # the server's answer

    @property
    def exit_status(self) -> int:
        results = self.counts.results
        if self.stop_signal:
            return 128 + self.stop_signal
        if results[Result.FAILED]:
            return 1
        if results[Result.NOT_RUN] or (results[Result.UNREAD] and self.wanted):
            return CANNOT_TELL
        return 0

    @property
    def flakes(self) -> int:
        """How many of the failures were CI's flake."""
        flakes = 0
        for way, in_ci in zip(self.counts.ways_of_failing, self.in_ci, strict=False):
            test = way.example.test
            if test and self.wanted and test.key not in self.wanted.keys:
                continue
            if in_ci in ("same", "alike"):
                flakes += way.count
        return min(flakes, self.counts.results[Result.FAILED])

    @property
    def clean_runs_needed(self) -> int | None:
        """How many passes in a row would show a fix. None if we know of no flake."""
        here = self.counts.failure_rate
        if self.flakes:
            here = Rate(self.flakes, here.runs)
        rate = rate_to_beat(self.rate_in_ci, here)
        return runs_to_see(rate) if rate else None

    def rate_of(self, way: WayOfFailing) -> Rate:
        return Rate(way.count, self.counts.runs)


def as_json(findings: Findings) -> dict[str, Any]:
    counts = findings.counts
    failures = []
    for number, way in enumerate(counts.ways_of_failing):
        rate = findings.rate_of(way)
        failure = {
            "test": way.example.test.name if way.example.test else None,
            "count": way.count,
            "error": way.title,
            "rate": rate.value,
            "interval": [rate.low, rate.high],
            "log": str(way.log),
            "in_ci": findings.in_ci[number] if number < len(findings.in_ci) else None,
        }
        failures.append(failure)
    answer: dict[str, Any] = {"runs": counts.runs}
    for result in Result:
        answer[result.value] = counts.results[result]
    return answer | {
        "failures": failures,
        "clean_runs_needed": findings.clean_runs_needed,
        "interrupted": bool(findings.stop_signal),
        "reported": findings.reported,
    }


def as_text(findings: Findings) -> str:
    paragraphs = [_headline(findings)]
    ways = findings.counts.ways_of_failing
    for number, way in enumerate(ways[:WAYS_SHOWN]):
        paragraphs.append(_describe_way(findings, way, number))
    if len(ways) > WAYS_SHOWN:
        paragraphs.append(f"And {len(ways) - WAYS_SHOWN:,} more, which --json lists.")
    paragraphs += _describe_unseen(findings)
    reported = findings.reported
    if findings.counts.results[Result.FAILED]:
        paragraphs.append(_after_failures(findings))
    elif findings.exit_status == 0 and not reported:
        paragraphs.append(_after_passes(findings))
    if reported:
        lines = [f"Reported for {reported['commit'][:7]}: {reported['sentence']}", reported["caveat"]]
        paragraphs.append("\n".join([*lines, reported["url"]]))
    return "\n\n".join(paragraphs)


def _headline(findings: Findings) -> str:
    counts = findings.counts
    results = counts.results
    passed = results[Result.PASSED]
    if not findings.wanted:
        passed += results[Result.UNREAD]
    if results[Result.FAILED]:
        headline = f"{results[Result.FAILED]:,} of {count(counts.runs, 'run')} failed."
    else:
        headline = f"{passed:,} of {count(counts.runs, 'run')} passed."
    if counts.runs < findings.times:
        return f"Stopped after {counts.runs:,} of {findings.times:,}. {headline}"
    return headline


def _describe_way(findings: Findings, way: WayOfFailing, number: int) -> str:
    rate = findings.rate_of(way)
    interval = f"{percent(rate.low)} to {percent(rate.high)}"
    name = one_line(way.example.test.name) if way.example.test else "No test is to blame"
    how_often = f"{count(way.count, 'time')}: {percent(rate.value)} of runs (likely {interval})"
    lines = [name, one_line(way.title), how_often]
    if way.example.passed_on_retry:
        lines.append("The runner's own retry hid it.")
    if number < len(findings.in_ci):
        lines.append(_IN_CI.get(findings.in_ci[number], _IN_CI["unknown"]))
    lines.append(f"Log: {way.log}")
    return "\n  ".join(lines)


def _describe_unseen(findings: Findings) -> list[str]:
    """Describe the repeats in which we saw neither a pass nor a failure."""
    counts = findings.counts
    paragraphs = []
    for result, log in counts.first_logs.items():
        runs = count(counts.results[result], "run")
        if result is Result.NOT_RUN:
            subject = "the test didn't run" if findings.wanted else "no test ran"
            problem = f"In {runs}, {subject}. It may have been skipped, cached, not found or not built."
        elif findings.wanted:
            problem = (
                f"In {runs}, the output didn't name the test, so we can't tell that it ran."
                " Have the runner name its passes, as with -v, or give --junit."
            )
        else:
            problem = f"In {runs}, we found no test results and went by the exit status alone."
        paragraphs.append(f"{problem}\n  Log: {log}")
    return paragraphs


def _after_failures(findings: Findings) -> str:
    here = findings.counts.failure_rate
    if here.flakes == here.runs:
        if here.runs == 1:
            return "One run can't tell a flake from a bug."
        return "It never passed, so this may be a plain bug or a fault of this machine rather than a flake."
    needed = count(findings.clean_runs_needed or 0, "clean run")
    if findings.rate_in_ci.flakes:
        return f"{_describe_rate_in_ci(findings)}\nAfter a fix, {needed} would show that it holds."
    return f"After a fix, {needed} on this machine would show that it holds."


def _after_passes(findings: Findings) -> str:
    here = findings.counts.failure_rate
    needed = findings.clean_runs_needed
    if needed is None:
        rate = f"It may still fail in up to {percent(here.high)} of runs."
    else:
        rate = f"{_describe_rate_in_ci(findings)} It takes {count(needed, 'clean run')} to show a fix."
    return f"{rate}\nA laptop may never show a flake that CI does: try --load or --jobs, or repeat in CI."


def _describe_rate_in_ci(findings: Findings) -> str:
    rate = findings.rate_in_ci
    return (
        f"In CI it flaked {count(rate.flakes, 'time')} in the {count(rate.runs, 'run')} up to its last flake."
    )
