"""Writes the pull request comment, as Markdown. See docs/tasks/comment.md."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from analysis.leans.clues import GAPS_IN_DIFF, Clue
from analysis.markdown import code, fenced, folded, link
from analysis.stats.enums import Verdict
from analysis.wording import count
from bot.commit_results import CommitResults
from bot.first_seen import first_seen_in
from bot.short_traces import short_trace
from history import links
from history.models import Attempt, Job, Quarantine
from history.queries.failures import headline
from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.failures import FailureGroup, FailureVerdict
from verdicts.flake_rates import describe_rate
from verdicts.gate import quarantines_of
from verdicts.missing_data import describe_missing_data
from verdicts.phrases import (
    NOUNS,
    describe_confirmed_flakes,
    describe_harmless_failures,
    describe_unexplained_recoveries,
    groups_shown_as,
    tested_code,
)

MARKER = "<!-- flakeboard -->"
MOST_BYTES = 60_000  # GitHub takes 65,535 for a check run, and as many characters for a comment
ERRORS_IN_FULL = (8, 3, 1)  # for each verdict; we try them in turn until the comment fits
LIST_ITEMS_PER_ERROR = 3  # a list may be this many times as long
NAMES_SHOWN = 3
LONGEST_NAME = 160
END_OF_LONG_NAME = 150
LONGEST_JOB_NAME = 80

_SIGNS = {
    DisplayStatus.YOURS: "🔴",
    DisplayStatus.NEW: "🔴",
    DisplayStatus.UNSURE: "🟠",
    DisplayStatus.RUNNING: "⏳",
    DisplayStatus.NEW_FLAKE: "🔴",
    DisplayStatus.PROBABLE_FLAKE: "🟡",
    DisplayStatus.EXCUSED: "🔵",
    DisplayStatus.PASSED: "✅",
}
# Failures that may be the author's are shown in full, each under a label.
_LABELS = {
    DisplayVerdict.YOURS: "Probably yours",
    DisplayVerdict.NEW: "New",
    DisplayVerdict.UNKNOWN: "Unexplained",
    DisplayVerdict.TOUCHED_FLAKE: "Known flake, in changed code",
    DisplayVerdict.NEW_FLAKE: "Possible new flake",
    DisplayVerdict.PROBABLE_FLAKE: "Probably a flake",
}
# The others are folded away, under a title with this note. `why --markdown` may be about a tracked branch.
_FOLDED_NOTES = {
    DisplayVerdict.BROKEN_ON_BASE: "rebase once the base branch is fixed",
    DisplayVerdict.KNOWN_FLAKE: "seen before, outside this change",
    DisplayVerdict.INFRASTRUCTURE: "no test is to blame",
}
_FOLDED_NOTES_ON_TRACKED_BRANCH = _FOLDED_NOTES | {
    DisplayVerdict.BROKEN_ON_BASE: "the branch was already broken",
    DisplayVerdict.KNOWN_FLAKE: "seen before",
}
_GONE_ON_RERUN = "It didn't fail on the re-run, but isn't a known flake: {} may have brought it."


def render(results: CommitResults) -> str:
    for errors_in_full in ERRORS_IN_FULL:
        paragraphs = list(_CommentWriter(results, errors_in_full).paragraphs())
        text = "\n\n".join([*paragraphs, MARKER])
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def is_marked(text: str) -> bool:
    """True if the text ends with our marker. A reply that quotes it has "> " before the marker."""
    last_line = text.rstrip().rpartition("\n")[2]
    return last_line == MARKER


class _CommentWriter:
    def __init__(self, results: CommitResults, errors_in_full: int) -> None:
        self.results = results
        self.repository = results.repository
        self.assessment = results.assessment
        self.errors_in_full = errors_in_full

    def paragraphs(self) -> Iterator[str]:
        assessment = self.assessment
        ejection = self.results.ejection
        if ejection:
            yield f"### {_SIGNS[ejection.shown_as]} {ejection.headline}"
            yield ejection.advice
        elif assessment.is_green or not (assessment.failing or assessment.suspect_flakes):
            yield self._one_line_comment()
            yield from self._repeats()
            return
        else:
            yield f"### {_SIGNS[assessment.shown_as]} {self.results.headline}"
        for shown_as in _LABELS:
            yield from self._failures_in_full(shown_as)
        notes = _FOLDED_NOTES_ON_TRACKED_BRANCH if assessment.is_on_tracked_branch else _FOLDED_NOTES
        for shown_as, note in notes.items():
            groups = groups_shown_as(assessment, shown_as)
            if groups:
                title = f"<b>{count(len(groups), NOUNS[shown_as])}</b>: {note}"
                yield folded(title, self._failure_list(groups))
        yield from self._notes()
        yield from self._repeats()
        commit = self._commit_link(self.results.sha)
        yield f"<sub>For commit {commit} · {self._page_link('all the evidence')}</sub>"

    def _one_line_comment(self) -> str:
        results = self.results
        assessment = self.assessment
        status = DisplayStatus.PASSED if assessment.is_green else assessment.shown_as
        line = f"{_SIGNS[status]} **{results.headline}** on {self._commit_link(results.sha)}"
        if assessment.is_green and results.rerun_attempts:
            line += ", after Flakeboard re-ran the failed jobs"
        line += "."

        if assessment.failing:
            line += f" {describe_harmless_failures(assessment)}"
        if assessment.unexplained_recoveries:
            line += f" {describe_unexplained_recoveries(assessment)} when tried again."
        confirmed_flakes = describe_confirmed_flakes(assessment)
        if confirmed_flakes:
            line += f" {confirmed_flakes}"
        new_flakes = assessment.suspect_flakes + results.earlier_flakes
        if new_flakes:
            failed = "failed" if assessment.suspect_flakes else "failed on an earlier push"
            subject = tested_code(assessment).capitalize()
            line += f" ⚠️ {subject} may have brought a flake: {self._names(new_flakes)} {failed}, then passed."
        return f"{line} {self._page_link('Details')}"

    def _failures_in_full(self, shown_as: DisplayVerdict) -> Iterator[str]:
        """Show each error once, with its trace, however many tests it hit."""
        groups_by_error = defaultdict(list)
        for group in groups_shown_as(self.assessment, shown_as):
            groups_by_error[group.first.fingerprint.pk].append(group)
        errors = list(groups_by_error.values())

        for group, *other_tests in errors[: self.errors_in_full]:
            judged = group.first
            if shown_as is DisplayVerdict.NEW_FLAKE and not judged.failure.passed_on_retry:
                reason = Clue(_GONE_ON_RERUN.format(tested_code(self.assessment)))
                judged = replace(judged, reason_as_clue=reason)
            words = " ".join([self._sentences(judged), " · ".join(self._failure_facts(judged))])
            yield f"**{_LABELS[shown_as]}:** {self._name_and_jobs(group)}\\\n{words}".rstrip()
            trace = [headline(judged.failure)] if judged.is_probable_flake else short_trace(judged.failure)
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
            if judged.shown_as.is_all_clear:
                words = self._clue(judged, judged.reason_as_clue)
            else:
                words = self._sentences(judged)
            lines = [self._name_and_jobs(group), code(headline(judged.failure)), words]
            if facts:
                lines.append(" · ".join(facts))
            items.append("- " + "\\\n  ".join(lines))
        if len(groups) > len(shown):
            more = f"{len(groups) - len(shown):,} more"
            items.append(f"- and {self._page_link(more)}")
        return "\n".join(items)

    def _sentences(self, judged: FailureVerdict) -> str:
        clues = [clue for clue in judged.sentences if clue not in GAPS_IN_DIFF]  # those are in the notes
        return " ".join(self._clue(judged, clue) for clue in clues)

    def _clue(self, judged: FailureVerdict, clue: Clue) -> str:
        text = clue.words
        if clue.path:
            url = links.to_changed_file(self.repository, judged.failure.job.attempt.run, clue.path)
            text = f"{clue.before_name}{link(code(_end_of(clue.path)), url)}{clue.after_name}"
        elif clue.test:
            text = f"{clue.before_name}{code(_end_of(clue.test))}{clue.after_name}"
        if clue.links:
            latest = clue.links[0]
            url = links.to_attempt(self.repository, latest.run, latest.attempt)
            text = f"{text.removesuffix('.')} ({link('evidence', url)})."
        return text

    def _flake_facts(self, judged: FailureVerdict) -> list[str]:
        facts = []
        rate = self.results.flake_rates.get(judged.failure.pk)
        if rate:
            facts.append(describe_rate(rate))
        first_sha = first_seen_in(judged)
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
        if judged.links and not any(clue.links for clue in judged.clues):
            facts.append(link("Evidence", self._attempt_url(judged.failure.job.attempt)))
        return facts

    @cached_property
    def _quarantines(self) -> dict[int, Quarantine]:
        return quarantines_of(self.repository, [group.first for group in self.assessment.failing])

    def _notes(self) -> Iterator[str]:
        for attempt in self.results.rerun_attempts[-NAMES_SHOWN:]:
            workflow = link(code(attempt.run.workflow), self._attempt_url(attempt))
            yield f"🔁 Flakeboard re-ran the failed jobs of {workflow} after attempt {attempt.number}."
        if self.results.earlier_flakes:
            names = self._names(self.results.earlier_flakes)
            yield f"⚠️ This change may have brought a flake: {names} failed on an earlier push, then passed."
        for gap in GAPS_IN_DIFF:
            if any(gap in judged.clues for judged in self.assessment.blocking):
                yield gap.words
        if self.results.is_queued and self._has_failed_in_queue():
            yield "It is in the merge queue, where a failure may also come from a pull request ahead of it."
        if self.assessment.missing_data:
            reasons = ", and ".join(describe_missing_data(self.assessment))
            yield f"There may be failures that we haven't seen: {reasons}."
        if self.assessment.is_waiting and not self.results.ejection:
            yield "Some jobs are still running. This will be updated when they finish."

    def _repeats(self) -> Iterator[str]:
        for reported in self.results.repeats:
            name = link(code(_end_of(reported.test.name)), links.to_test(self.repository, reported.test.pk))
            yield f"**Repeats of** {name}: {reported.counts.sentence} {reported.counts.caveat}"

    def _has_failed_in_queue(self) -> bool:
        return any(detail.run.is_in_merge_queue and detail.assessment.failing for detail in self.results.runs)

    def _name(self, judged: FailureVerdict) -> str:
        """A link to the test or, if no test is to blame, to the failed step's cluster."""
        if judged.test:
            return link(code(_end_of(judged.test.name)), links.to_test(self.repository, judged.test.pk))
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
        if self.results.pull:
            return link(label, links.to_pull(self.repository, self.results.pull.number))
        detail = self.results.runs[0]
        return link(label, links.to_attempt(self.repository, detail.run.key, detail.last_attempt_number))

    def _attempt_url(self, attempt: Attempt) -> str:
        return links.to_attempt(self.repository, attempt.run.key, attempt.number)

    def _job_url(self, job: Job) -> str:
        if self.repository.web_url and job.github_id:
            return f"{self.repository.web_url}/actions/runs/{job.attempt.run.key}/job/{job.github_id}"
        return self._attempt_url(job.attempt)


def _end_of(name: str) -> str:
    """Shorten a long path or test name. Its end tells more than its folders."""
    if len(name) >= LONGEST_NAME:
        return f"…{name[-END_OF_LONG_NAME:]}"
    return name


def _list_in_words(shown: list[str], total: int) -> str:
    """For example "a, b and c", or "a, b, c and 4 more"."""
    items = list(shown)
    if total > len(shown):
        items.append(f"{total - len(shown):,} more")
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"
