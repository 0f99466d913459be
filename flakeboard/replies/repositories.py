"""Decides which repository a question is about."""

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.wording import one_line
from flakeboard.client.questions import Question
from history.commands import full_name, full_name_in
from history.models import Repository

NAMES_LISTED = 5
MOST_REMOTES = 20


def choose_repository(question: Question, readable: QuerySet[Repository]) -> Repository:
    if question.repository:
        return find_readable(question.repository, readable)
    repository = first_known_remote(question, readable)
    if repository:
        return repository
    repositories = list(readable[:2])
    if len(repositories) == 1:
        return repositories[0]
    if not repositories:
        raise CommandError(
            "There is no repository here: set FLAKEBOARD_SERVER to ask your team's server, "
            "or add one with `flakeboard sync` or `flakeboard import`."
        )
    raise CommandError(f"Name a repository with --repo. {describe_readable(readable)}")


def find_readable(text: str, readable: QuerySet[Repository]) -> Repository:
    """The error is the same whether the repository is hidden or doesn't exist."""
    name = full_name(one_line(text, 500))
    repository = readable.filter(full_name__iexact=name).first()
    if repository is None:
        raise CommandError(
            f"There is no {name} here: use a token that may read it, or add it with `flakeboard sync` or "
            f"`flakeboard import`. {describe_readable(readable)}"
        )
    return repository


def first_known_remote(question: Question, readable: QuerySet[Repository]) -> Repository | None:
    for remote in question.remotes[:MOST_REMOTES]:
        repository = readable.filter(full_name__iexact=full_name_in(remote) or "").first()
        if repository:
            return repository
    return None


def describe_readable(readable: QuerySet[Repository]) -> str:
    names = list(readable.order_by("full_name").values_list("full_name", flat=True)[: NAMES_LISTED + 1])
    if not names:
        return "To ask your team's server, set FLAKEBOARD_SERVER."
    if len(names) > NAMES_LISTED:
        return f"You have access to {', '.join(names[:NAMES_LISTED])} and more."
    return f"You have access to {', '.join(names)}."


def name_of(repository: Repository) -> str:
    """Return the repository's name for the first line of a reply."""
    if repository.is_simulated:
        return f"{repository.full_name} (simulated)"
    return repository.full_name
