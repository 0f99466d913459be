"""Finds what an address names, as Look up does, for the commands that take one."""

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.pasted.addresses import Address
from analysis.wording import one_line
from dashboard.lookup_answers import referral_for
from flakeboard.client.questions import Question
from flakeboard.replies.repositories import choose_repository, find_readable
from history.models import Repository
from history.queries.lookup_targets import Target


def repository_of(address: Address, question: Question, readable: QuerySet[Repository]) -> Repository:
    """Return the repository that the address names or, if it names none, the question's."""
    if address.repository:
        return find_readable(address.repository, readable)
    return choose_repository(question, readable)


def wrong_command(repository: Repository, target: Target, expected: str) -> CommandError:
    """Return an error that names the command for the target. `expected` is, for example, "a trace"."""
    referral = referral_for(target)
    command = f"flakeboard {referral.command} --repo {repository.full_name}"
    return CommandError(one_line(f"This names {referral.subject}, not {expected}: try `{command}`.", 500))
