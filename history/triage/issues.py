"""Links to GitHub's form for a new issue, filled in for a person to review and send."""

from urllib.parse import urlencode

from analysis.wording import backticks_for
from history import links
from history.models import Cluster, Test
from history.triage.actions import failures_of

# Each character may take twelve once encoded, and GitHub refuses a URL of over 8 KB.
LONGEST_QUOTE = 150


def new_issue_url(subject: Test | Cluster) -> str:
    """Return the link, or an empty string for a repository that isn't on GitHub."""
    repository = subject.repository
    if not repository.web_url:
        return ""
    if isinstance(subject, Cluster):
        noun = "failure"
        name = subject.label[:LONGEST_QUOTE]
        page_url = links.to_cluster(repository, subject.pk)
    else:
        noun = "test"
        name = subject.name[:LONGEST_QUOTE]
        page_url = links.to_test(repository, subject.pk)

    failures = failures_of(subject)
    flakes = failures.filter(is_flake=True).count()
    paragraphs = [_code_block(name), f"Failures: {failures.count():,}, of which flakes: {flakes:,}."]
    error = failures.order_by("-is_flake", "-at").values_list("fingerprint__title", flat=True).first()
    if error and error != name:
        paragraphs += ["It fails with:", _code_block(error[:LONGEST_QUOTE])]
    paragraphs.append(f"History, suspect commits and hints: {page_url}")

    adjective = "Flaky" if flakes else "Failing"
    query = {"title": f"{adjective} {noun}: {name}", "body": "\n\n".join(paragraphs)}
    return f"{repository.web_url}/issues/new?{urlencode(query)}"


def _code_block(text: str) -> str:
    fence = backticks_for(text, 3)
    return f"{fence}\n{text}\n{fence}"
