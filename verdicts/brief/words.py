"""Small pieces of Markdown that several of a brief's sections use."""

import re
from datetime import date

from analysis.markdown import code, link
from analysis.stats.rates import Rate
from analysis.wording import count, percent
from history import links
from history.models import Failure, Repository

LONGEST_NAME = 300
SHA_LENGTH = 12  # unique even in a very large repository


def day(moment: date) -> str:
    """A brief may be read long after it was written, so it never says "yesterday"."""
    return f"{moment.day} {moment:%B %Y}"


def rate_with_interval(rate: Rate) -> str:
    interval = f"95% interval {percent(rate.low)} to {percent(rate.high)}"
    return f"{percent(rate.value)} ({rate.flakes:,} of {count(rate.runs, 'run')}; {interval})"


def commit_link(repository: Repository, sha: str) -> str:
    label = code(sha[:SHA_LENGTH])
    if repository.web_url:
        return link(label, f"{repository.web_url}/commit/{sha}")
    return label


def where_and_when(repository: Repository, failure: Failure) -> str:
    """For example "3 May 2026 in job `test` on `main` at `0a1b2c3d4e5f`", with links."""
    attempt = failure.job.attempt
    run = attempt.run
    words = link(day(failure.at), links.to_attempt(repository, run.key, attempt.number))
    words += f" in job {code(failure.job.name)}"
    if run.pull and not run.is_tracked:
        words += f" of pull request {run.pull.number}"
    elif run.branch:
        words += f" on {code(run.branch)}"
    if run.sha:
        words += f" at {code(run.sha[:SHA_LENGTH])}"
    return words


def with_code(sentence: str, name: str) -> str:
    """Return one of our sentences, with a stranger's name in it set as code."""
    if not name:
        return sentence
    match = re.search(rf"(?<= ){re.escape(name)}(?=[ ,.])", sentence)
    if match is None:
        return sentence
    return sentence[: match.start()] + code(name) + sentence[match.end() :]


def bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
