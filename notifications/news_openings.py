"""Words the first lines of a message about news, which say what happened."""

from datetime import date, datetime

from analysis.stats.enums import Proof, State
from analysis.stats.rates import Rate
from analysis.wording import count, one_line, percent
from history import links
from history.models import Failure, NewsItem, Repository
from notifications.messages import LONGEST_NAME, Json, Line, day_in_words, short_name

Kind = NewsItem.Kind

_PROOFS = {
    Proof.RETRY: "and passed on a retry",
    Proof.ATTEMPT: "and passed when the same commit was re-run",
    Proof.COMMIT: "and passed in another run of the same commit",
    Proof.EPISODES: "and keeps failing and passing there",
}


def what_happened(repository: Repository, items: list[NewsItem]) -> list[Line]:
    """Of several tests it describes the first, as an example, unless the same is true of all."""
    first = items[0]
    details = first.details
    who = "It" if len(items) == 1 else "One of them"
    if first.failure is None:
        expires_at = datetime.fromisoformat(min(item.details["expires_at"] for item in items))
        when = f"{day_in_words(expires_at)} at {expires_at:%H:%M} UTC"
        return [Line(f"From {when}, the flakes block builds again. Fix them, or extend the quarantine.")]

    attempt = first.failure.job.attempt
    run_url = links.to_attempt(repository, attempt.run.key, attempt.number)
    failed = f"{who} failed {_where(first.failure)}"
    subject = count_tests_and_jobs(items)
    if first.kind == Kind.BROKEN:
        text = f"{subject} failed in {count(details['red_runs'], 'run')}, with no pass since."
        return [Line(text, run_url, "Last run"), *_commit_line(repository, "First red commit", details)]
    if first.kind == Kind.MENDED and details["how"] == "passes":
        return [
            Line(f"{subject} passed again."),
            *_commit_line(repository, "First green commit", details),
        ]
    if first.kind == Kind.MENDED:
        return [Line(f"{subject} never passed again, but got {State(details['how']).value}.")]
    if first.kind == Kind.RESOLVED:
        return [Line(f"{who} has had {count(details['clean_runs'], 'clean run')} without flaking.")]
    if first.kind == Kind.FLAKIER:
        before = _share(Rate(**details["before"]))
        since = _share(Rate(**details["since"]))
        rose_on = day_in_words(date.fromisoformat(details["rose_on"]))
        return [Line(f"{who} flaked in {before} until {rose_on}, and in {since} since.")]
    if first.kind == Kind.QUARANTINE_NEW_FAILURE:
        text = f"{failed}. The quarantine doesn't cover this error, which may be a real bug."
        return [Line(text, run_url, "Run")]

    lines = [Line(f"{failed}, {_PROOFS[Proof(details['proof'])]}.", run_url, "Run")]
    if first.kind == Kind.FIX_FAILED:
        lines.append(Line("That run had the fix, and the error is the one from before it."))
    return lines


def _commit_line(repository: Repository, label: str, details: Json) -> list[Line]:
    """Return no line if the run named no commit."""
    sha = details["commit"]
    if not sha:
        return []
    text = f"{label}: {sha[:7]}"
    commit = repository.commits.filter(branch=details["branch"], sha=sha).first()
    if commit and commit.author:
        text += f" by {commit.author}"
    if commit and commit.title:
        text += f" ({one_line(commit.title, LONGEST_NAME)})"
    return [Line(f"{text}.")]


def count_tests_and_jobs(items: list[NewsItem]) -> str:
    """For example "1 test", "2 jobs" or "3 tests and 1 job"."""
    tests = len([item for item in items if item.test])
    parts = []
    if tests:
        parts.append(count(tests, "test"))
    if tests < len(items):
        parts.append(count(len(items) - tests, "job"))
    return " and ".join(parts)


def _where(failure: Failure) -> str:
    run = failure.job.attempt.run
    if run.pull and not run.is_tracked:
        return f"in pull request {run.pull.number}"
    if run.branch:
        return f"on {short_name(run.branch)}"
    return f"in run {short_name(run.key)}"


def _share(rate: Rate) -> str:
    return f"{percent(rate.value)} of runs ({rate.flakes:,} of {rate.runs:,})"
