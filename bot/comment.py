"""A summary as Markdown. See docs/comment.md."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from analysis.stats.enums import Verdict
from analysis.wording import count, percent
from bot import evidence
from bot.markdown import code, fenced, folded, link
from bot.summary import NOUNS, Summary
from history import gate, links
from history.models import Attempt, Job, Quarantine
from history.queries.standing import Row, Standing
from history.queries.verdicts import Judged

MARKER = "<!-- flakeboard -->"
MOST_BYTES = 60_000  # GitHub takes 65,535 for a check run, and as many characters for a comment
NAMES_SHOWN = 3
_SIGNS = {
    Standing.NEW: "🔴",
    Standing.UNSURE: "🟠",
    Standing.RUNNING: "⏳",
    Standing.NEW_FLAKE: "🔴",
    Standing.EXCUSED: "🔵",
    Standing.PASSED: "✅",
}
_IN_FULL = {Verdict.NEW: "New", Verdict.UNKNOWN: "Unexplained", Verdict.NEW_FLAKE: "Possible new flake"}
_FOLDED = {
    Verdict.BROKEN_ON_BASE: "rebase once the base is mended",
    Verdict.KNOWN_FLAKE: "seen before, outside this change",
    Verdict.INFRASTRUCTURE: "no test is to blame",
}


def render(summary: Summary) -> str:
    for most in (8, 3, 1):
        text = "\n\n".join([*_Page(summary, most).blocks(), MARKER])
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def is_marked(text: str) -> bool:
    """A reply that quotes our comment has the marker too, but not on a line of its own."""
    return text.rstrip().rpartition("\n")[2] == MARKER


@dataclass
class _Page:
    summary: Summary
    most: int  # errors shown in full in a section; a list holds three times as many rows

    def blocks(self) -> Iterator[str]:
        summary, situation = self.summary, self.summary.situation
        if situation.is_green or not (situation.failing or situation.new_flakes):
            yield self._one_line()
            return
        yield f"### {_SIGNS[situation.standing]} {summary.headline}"
        for verdict, label in _IN_FULL.items():
            yield from self._in_full(label, summary.rows(verdict))
        for verdict, gloss in _FOLDED.items():
            if rows := summary.rows(verdict):
                yield folded(f"<b>{count(len(rows), NOUNS[verdict])}</b>: {gloss}", self._list(rows))
        yield from self._notes()
        yield f"<sub>For commit {self._commit(summary.sha)} · {self._home('all the evidence')}</sub>"

    def _one_line(self) -> str:
        summary, situation = self.summary, self.summary.situation
        sign = _SIGNS[Standing.PASSED if situation.is_green else situation.standing]
        line = f"{sign} **{summary.headline}** on {self._commit(summary.sha)}"
        if situation.is_green and summary.reruns:
            line += ", after Flakeboard re-ran the failed jobs"
        line += "."
        if situation.failing:
            line += f" {count(len(situation.failing), 'known failure')} blocked nothing."
        if summary.mystery:
            line += f" {summary.mystery} when tried again."
        if suspects := [*situation.new_flakes, *summary.earlier_flakes]:
            when = "" if situation.new_flakes else " on an earlier push"
            line += (
                f" ⚠️ This change may have brought a flake: {self._names(suspects)} failed{when}, then passed."
            )
        return f"{line} {self._home('Details')}"

    def _in_full(self, label: str, rows: list[Row]) -> Iterator[str]:
        by_error = defaultdict(list)
        for row in rows:
            by_error[row.judged.fingerprint.pk].append(row)
        errors = list(by_error.values())
        for first, *others in errors[: self.most]:
            judged = first.judged
            reason = judged.reason
            if label == _IN_FULL[Verdict.NEW_FLAKE] and not judged.failure.passed_on_retry:
                reason = (
                    "It didn't fail on the re-run, but is no known flake: this change may have brought it."
                )
            yield f"**{label}:** {self._title(first)}\\\n{reason} {self._facts(judged, [])}".rstrip()
            if trace := evidence.short_trace(judged.failure):
                yield fenced(trace)
            if others:
                yield f"The same error in {count(len(others), 'more test')}: {self._names(others)}."
        if rest := [row for alike in errors[self.most :] for row in alike]:
            yield folded(f"{len(rest):,} more", self._list(rest))

    def _list(self, rows: list[Row]) -> str:
        shown = rows[: self.most * 3]
        flakes = [row.judged for row in shown if row.judged.verdict is Verdict.KNOWN_FLAKE]
        records = iter(evidence.records_of(self.summary.repository, flakes))
        items = []
        for row in shown:
            judged = row.judged
            facts = self._record(next(records)) if judged.verdict is Verdict.KNOWN_FLAKE else []
            lines = [
                self._title(row),
                code(judged.fingerprint.title),
                judged.reason,
                self._facts(judged, facts),
            ]
            items.append("- " + "\\\n  ".join(filter(None, lines)))
        if len(rows) > len(shown):
            items.append(f"- and {self._home(f'{len(rows) - len(shown):,} more')}")
        return "\n".join(items)

    def _record(self, record: evidence.Record) -> list[str]:
        facts = []
        if rate := record.rate:
            counts = f"{rate.flakes:,} of {rate.runs:,} in {evidence.RATE_DAYS} days"
            facts.append(
                f"Flakes in **{percent(rate.value)}** of runs "
                f"({counts}; {percent(rate.low)} to {percent(rate.high)})"
            )
        if record.first_sha:
            facts.append(f"First seen in {self._commit(record.first_sha)}")
        if record.issue_url:
            facts.append(link("Issue", record.issue_url))
        return facts

    def _notes(self) -> Iterator[str]:
        summary = self.summary
        notes = [
            f"🔁 Flakeboard re-ran the failed jobs of {link(code(each.run.workflow), self._url(each))} "
            f"after attempt {each.number}."
            for each in summary.reruns[-NAMES_SHOWN:]
        ]
        if summary.earlier_flakes:
            names = self._names(summary.earlier_flakes)
            notes.append(
                f"⚠️ This change may have brought a flake: {names} failed on an earlier push, then passed."
            )
        if summary.doubts:
            notes.append(f"There may be failures that we haven't seen: {', and '.join(summary.doubts)}.")
        if summary.situation.is_waiting:
            notes.append("Some jobs are still running. This comment will follow them.")
        yield from notes

    def _name(self, judged: Judged) -> str:
        repository = self.summary.repository
        if judged.test:
            name = judged.test.name
            # The end of a long name tells more than its folders.
            return link(
                code(name if len(name) < 160 else f"…{name[-150:]}"),
                links.to_test(repository, judged.test.pk),
            )
        step = judged.failure.as_read.step or judged.failure.job.failed_step
        label = f"step {code(step)}" if step else "a failure"
        return link(label, links.to_cluster(repository, judged.fingerprint.cluster_id))

    def _names(self, rows: list[Row]) -> str:
        return _some([self._name(row.judged) for row in rows[:NAMES_SHOWN]], len(rows))

    def _title(self, row: Row) -> str:
        jobs = row.jobs
        shown = _some([link(code(job.name, 80), self._job_url(job)) for job in jobs[:NAMES_SHOWN]], len(jobs))
        return f"{self._name(row.judged)} in {f'{len(jobs):,} jobs: ' * (len(jobs) > NAMES_SHOWN)}{shown}"

    def _facts(self, judged: Judged, facts: list[str]) -> str:
        if quarantine := self._quarantines.get(judged.failure.pk):
            facts.append(f"Quarantined until {quarantine.expires_at:%Y-%m-%d}")
        if judged.links:
            facts.append(link("Evidence", self._url(judged.failure.job.attempt)))
        return " · ".join(facts)

    @cached_property
    def _quarantines(self) -> dict[int, Quarantine]:
        return gate.quarantines_of(
            self.summary.repository, [row.judged for row in self.summary.situation.failing]
        )

    def _commit(self, sha: str) -> str:
        web_url = self.summary.repository.web_url
        return link(code(sha[:7] or "unknown"), web_url and sha and f"{web_url}/commit/{sha}")

    def _home(self, label: str) -> str:
        summary = self.summary
        if summary.pull:
            return link(label, links.to_pull(summary.repository, summary.pull.number))
        return link(label, links.to_attempt(summary.repository, summary.stories[0].run.key, 1))

    def _url(self, attempt: Attempt) -> str:
        return links.to_attempt(self.summary.repository, attempt.run.key, attempt.number)

    def _job_url(self, job: Job) -> str:
        web_url = self.summary.repository.web_url
        if web_url and job.github_id:
            return f"{web_url}/actions/runs/{job.attempt.run.key}/job/{job.github_id}"
        return self._url(job.attempt)


def _some(shown: list[str], total: int) -> str:
    *others, last = [*shown, f"{total - len(shown):,} more"] if total > len(shown) else shown
    return f"{', '.join(others)} and {last}" if others else last
