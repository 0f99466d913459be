"""A new GitHub issue, filled in for a person to review and send."""

from urllib.parse import urlencode

from analysis.wording import backticks_for
from history import links
from history.models import Cluster
from history.triage.records import Subject, failures_of

# Each character may take twelve once encoded, and GitHub refuses a URL of over 8 KB.
LONGEST_QUOTE = 150


def new_issue_url(subject: Subject) -> str:
    """Empty for a repository that isn't on GitHub."""
    repository = subject.repository
    if not repository.web_url:
        return ""
    if isinstance(subject, Cluster):
        what, name, page = "failure", subject.label, links.to_cluster(repository, subject.pk)
    else:
        what, name, page = "test", subject.name, links.to_test(repository, subject.pk)
    name = name[:LONGEST_QUOTE]
    failures = failures_of(subject)
    flakes = failures.filter(is_flake=True).count()
    lines = [_fenced(name), f"Failures: {failures.count():,}, of which flakes: {flakes:,}."]
    latest = failures.order_by("-is_flake", "-at").values_list("fingerprint__title", flat=True).first()
    if latest and latest != name:
        lines += ["It fails with:", _fenced(latest[:LONGEST_QUOTE])]
    lines.append(f"History, suspect commits and hints: {page}")
    query = {"title": f"{'Flaky' if flakes else 'Failing'} {what}: {name}", "body": "\n\n".join(lines)}
    return f"{repository.web_url}/issues/new?{urlencode(query)}"


def _fenced(text: str) -> str:
    fence = backticks_for(text, 3)
    return f"{fence}\n{text}\n{fence}"
