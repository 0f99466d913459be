"""Writes the pull request comment, as Markdown. See docs/comment.md."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from analysis.stats.enums import Verdict
from analysis.wording import count
from bot.markdown import code, fenced, folded, link
from bot.short_traces import short_trace
from bot.summary import Summary
from history import links
from history.models import Attempt, Failure, Job, Quarantine
from verdicts.answers import NOUNS, describe_missing_data, describe_unexplained_recoveries, groups_shown_as
from verdicts.failures import FailureGroup, FailureVerdict
from verdicts.flake_rates import describe_rate
from verdicts.gate import quarantines_of
from verdicts.run_status import RunStatus

MARKER = "<!-- flakeboard -->"
MOST_BYTES = 60_000  # GitHub takes 65,535 for a check run, and as many characters for a comment
ERRORS_IN_FULL = (8, 3, 1)  # for each verdict; we try them in turn until the comment fits
LIST_ITEMS_PER_ERROR = 3  # a list may be this many times as long
NAMES_SHOWN = 3
LONGEST_TEST_NAME = 160
END_OF_LONG_NAME = 150
LONGEST_JOB_NAME = 80

_SIGNS = {
    RunStatus.NEW: "🔴",
    RunStatus.UNSURE: "🟠",
    RunStatus.RUNNING: "⏳",
    RunStatus.NEW_FLAKE: "🔴",
    RunStatus.EXCUSED: "🔵",
    RunStatus.PASSED: "✅",
}
# Failures that may be the author's are shown in full, each under a label.
_LABELS = {Verdict.NEW: "New", Verdict.UNKNOWN: "Unexplained", Verdict.NEW_FLAKE: "Possible new flake"}
# The others are folded away, under a title with this note.
_FOLDED_NOTES = {
    Verdict.BROKEN_ON_BASE: "rebase once the base is mended",
    Verdict.KNOWN_FLAKE: "seen before, outside this change",
    Verdict.INFRASTRUCTURE: "no test is to blame",
}


def render(summary: Summary) -> str:
    for errors_in_full in ERRORS_IN_FULL:
        paragraphs = list(_CommentWriter(summary, errors_in_full).paragraphs())
        text = "\n\n".join([*paragraphs, MARKER])
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def is_marked(text: str) -> bool:
    """True if the text ends with our marker. A reply that quotes it has "> " before the marker."""
    last_line = text.rstrip().rpartition("\n")[2]
    return last_line == MARKER


class _CommentWriter:
    def __init__(self, summary: Summary, errors_in_full: int) -> None:
        self.summary = summary
        self.repository = summary.repository
        self.assessment = summary.assessment
        self.errors_in_full = errors_in_full

    def paragraphs(self) -> Iterator[str]:
        assessment = self.assessment
        if assessment.is_green or not (assessment.failing or assessment.new_flakes):
            yield self._one_line_comment()
            return

        yield f"### {_SIGNS[assessment.status]} {self.summary.headline}"
        for verdict in _LABELS:
            yield from self._failures_in_full(verdict)
        for verdict, note in _FOLDED_NOTES.items():
            groups = groups_shown_as(assessment, verdict)
            if groups:
                title = f"<b>{count(len(groups), NOUNS[verdict])}</b>: {note}"
                yield folded(title, self._failure_list(groups))
        yield from self._notes()
        commit = self._commit_link(self.summary.sha)
        yield f"<sub>For commit {commit} · {self._page_link('all the evidence')}</sub>"

    def _one_line_comment(self) -> str:
        summary = self.summary
        assessment = self.assessment
        status = RunStatus.PASSED if assessment.is_green else assessment.status
        line = f"{_SIGNS[status]} **{summary.headline}** on {self._commit_link(summary.sha)}"
        if assessment.is_green and summary.rerun_attempts:
            line += ", after Flakeboard re-ran the failed jobs"
        line += "."

        if assessment.failing:
            line += f" {count(len(assessment.failing), 'known failure')} blocked nothing."
        if assessment.unexplained_recoveries:
            line += f" {describe_unexplained_recoveries(assessment)} when tried again."
        new_flakes = assessment.new_flakes + summary.earlier_flakes
        if new_flakes:
            failed = "failed" if assessment.new_flakes else "failed on an earlier push"
            line += (
                f" ⚠️ This change may have brought a flake: {self._names(new_flakes)} {failed}, then passed."
            )
        return f"{line} {self._page_link('Details')}"

    def _failures_in_full(self, verdict: Verdict) -> Iterator[str]:
        """Show each error once, with its trace, however many tests it hit."""
        groups_by_error = defaultdict(list)
        for group in groups_shown_as(self.assessment, verdict):
            groups_by_error[group.first.fingerprint.pk].append(group)
        errors = list(groups_by_error.values())

        for group, *other_tests in errors[: self.errors_in_full]:
            judged = group.first
            reason = judged.reason
            if verdict is Verdict.NEW_FLAKE and not judged.failure.passed_on_retry:
                reason = (
                    "It didn't fail on the re-run, but is no known flake: this change may have brought it."
                )
            facts = " · ".join(self._failure_facts(judged))
            yield f"**{_LABELS[verdict]}:** {self._name_and_jobs(group)}\\\n{reason} {facts}".rstrip()
            trace = short_trace(judged.failure)
            if trace:
                yield fenced(trace)
            if other_tests:
                yield f"The same error in {count(len(other_tests), 'more test')}: {self._names(other_tests)}."

        not_shown = []
        for groups in errors[self.errors_in_full :]:
            not_shown += groups
        if not_shown:
            yield folded(f"{len(not_shown):,} more", self._failure_list(not_shown))

    def _failure_list(self, groups: list[FailureGroup]) -> str:
        shown = groups[: self.errors_in_full * LIST_ITEMS_PER_ERROR]
        items = []
        for group in shown:
            judged = group.first
            facts = []
            if judged.verdict is Verdict.KNOWN_FLAKE:
                facts += self._flake_facts(judged)
            facts += self._failure_facts(judged)
            lines = [self._name_and_jobs(group), code(judged.fingerprint.title), judged.reason]
            if facts:
                lines.append(" · ".join(facts))
            items.append("- " + "\\\n  ".join(lines))
        if len(groups) > len(shown):
            more = f"{len(groups) - len(shown):,} more"
            items.append(f"- and {self._page_link(more)}")
        return "\n".join(items)

    def _flake_facts(self, judged: FailureVerdict) -> list[str]:
        facts = []
        rate = self.summary.flake_rates.get(judged.failure.pk)
        if rate:
            facts.append(describe_rate(rate))
        first_sha = _first_seen_in(judged)
        if first_sha:
            facts.append(f"First seen in {self._commit_link(first_sha)}")
        issue_url = judged.fingerprint.cluster.issue_url
        if judged.test and judged.test.issue_url:
            issue_url = judged.test.issue_url
        if issue_url:
            facts.append(link("Issue", issue_url))
        return facts

    def _failure_facts(self, judged: FailureVerdict) -> list[str]:
        facts = []
        quarantine = self._quarantines.get(judged.failure.pk)
        if quarantine:
            facts.append(f"Quarantined until {quarantine.expires_at:%Y-%m-%d}")
        if judged.links:
            facts.append(link("Evidence", self._attempt_url(judged.failure.job.attempt)))
        return facts

    @cached_property
    def _quarantines(self) -> dict[int, Quarantine]:
        return quarantines_of(self.repository, [group.first for group in self.assessment.failing])

    def _notes(self) -> Iterator[str]:
        for attempt in self.summary.rerun_attempts[-NAMES_SHOWN:]:
            workflow = link(code(attempt.run.workflow), self._attempt_url(attempt))
            yield f"🔁 Flakeboard re-ran the failed jobs of {workflow} after attempt {attempt.number}."
        if self.summary.earlier_flakes:
            names = self._names(self.summary.earlier_flakes)
            yield f"⚠️ This change may have brought a flake: {names} failed on an earlier push, then passed."
        if self.assessment.missing_data:
            reasons = ", and ".join(describe_missing_data(self.assessment))
            yield f"There may be failures that we haven't seen: {reasons}."
        if self.assessment.is_waiting:
            yield "Some jobs are still running. This comment will follow them."

    def _name(self, judged: FailureVerdict) -> str:
        """A link to the test or, if no test is to blame, to the failed step's cluster."""
        if judged.test:
            name = judged.test.name
            if len(name) >= LONGEST_TEST_NAME:
                name = f"…{name[-END_OF_LONG_NAME:]}"  # the end of a name tells more than its folders
            return link(code(name), links.to_test(self.repository, judged.test.pk))
        step = judged.failure.as_read.step or judged.failure.job.failed_step
        label = f"step {code(step)}" if step else "a failure"
        return link(label, links.to_cluster(self.repository, judged.fingerprint.cluster_id))

    def _names(self, groups: list[FailureGroup]) -> str:
        names = [self._name(group.first) for group in groups[:NAMES_SHOWN]]
        return _list_in_words(names, len(groups))

    def _name_and_jobs(self, group: FailureGroup) -> str:
        jobs = group.jobs
        job_links = [link(code(job.name, LONGEST_JOB_NAME), self._job_url(job)) for job in jobs[:NAMES_SHOWN]]
        where = _list_in_words(job_links, len(jobs))
        if len(jobs) > NAMES_SHOWN:
            where = f"{len(jobs):,} jobs: {where}"
        return f"{self._name(group.first)} in {where}"

    def _commit_link(self, sha: str) -> str:
        label = code(sha[:7] or "unknown")
        if not self.repository.web_url or not sha:
            return label
        return link(label, f"{self.repository.web_url}/commit/{sha}")

    def _page_link(self, label: str) -> str:
        """A link to our own page of the pull request, or of the run."""
        if self.summary.pull:
            return link(label, links.to_pull(self.repository, self.summary.pull.number))
        detail = self.summary.runs[0]
        return link(label, links.to_attempt(self.repository, detail.run.key, detail.last_attempt_number))

    def _attempt_url(self, attempt: Attempt) -> str:
        return links.to_attempt(self.repository, attempt.run.key, attempt.number)

    def _job_url(self, job: Job) -> str:
        if self.repository.web_url and job.github_id:
            return f"{self.repository.web_url}/actions/runs/{job.attempt.run.key}/job/{job.github_id}"
        return self._attempt_url(job.attempt)


def _first_seen_in(judged: FailureVerdict) -> str:
    """The commit on which the test first failed with this fingerprint."""
    failures = Failure.objects.counted().filter(fingerprint=judged.fingerprint)
    if judged.test:
        failures = failures.filter(test__in=judged.test.all_ids())
    else:
        failures = failures.filter(test=None)
    return failures.order_by("at").values_list("job__attempt__run__sha", flat=True).first() or ""


def _list_in_words(shown: list[str], total: int) -> str:
    """For example "a, b and c", or "a, b, c and 4 more"."""
    items = list(shown)
    if total > len(shown):
        items.append(f"{total - len(shown):,} more")
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"
