"""Finds the runs that `why` is asked about. `bot.why` has the words for them."""

import re

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.pasted.addresses import SHA, Address, Kind, find_address
from analysis.wording import one_line
from bot import comment, why
from bot.commit_results import CommitResults, of_commit, of_pull, of_run
from flakeboard.client.questions import Reply, WhyQuestion
from flakeboard.replies.addresses import repository_of, wrong_command
from flakeboard.replies.repositories import (
    choose_repository,
    describe_readable,
    find_readable,
    first_known_remote,
    name_of,
)
from flakeboard.replies.staleness import with_warning
from history.models import PullRequest, Repository, Run
from history.queries.lookup_targets import find_by_address, why_missing
from history.store.branches import tracked_branches

LONGEST_TARGET = 1000
PULLS_LISTED = 5


def reply(question: WhyQuestion, readable: QuerySet[Repository]) -> Reply:
    target = one_line(question.target, LONGEST_TARGET)
    commit = one_line(question.commit).lower()
    if target:
        results = _find_target(target, question, readable)
    else:
        results = _find_for_checkout(question, readable, one_line(question.branch, LONGEST_TARGET), commit)

    if question.form == "markdown":
        return Reply(comment.render(why.as_commented(results)))
    if question.form == "json":
        data = why.as_json(results)
        if not target:
            data["is_checked_out"] = results.sha == commit
        return with_warning(Reply(results.headline, data), results.repository)
    lines = list(why.as_lines(results))
    if not target:
        lines = [*_introduction(results, commit), "", *lines]
    return with_warning(Reply("\n".join(lines)), results.repository)


def _find_target(text: str, question: WhyQuestion, readable: QuerySet[Repository]) -> CommitResults:
    """`text` is a run's id, a SHA, or the address of a run, job, pull request, commit or failure."""
    # Another CI may give a run any id without a slash, even one that reads like "pr7" or a SHA.
    if "/" not in text and not text.startswith("#"):
        run = _find_run(text, question, readable)
        if run:
            return of_run(run)

    address = find_address(text)
    if re.fullmatch(SHA, text) and not text.isdecimal():
        address = Address("", Kind.COMMIT, text.lower())
    if address:
        return _find_by_address(repository_of(address, question, readable), address)
    if "/" in text:
        raise CommandError(f"{text!r} names no run: give a run's id, or a run's or pull request's URL.")
    raise _no_such_run(text)


def _find_by_address(repository: Repository, address: Address) -> CommitResults:
    if address.kind is Kind.PULL:
        return _find_pull(repository, int(address.key))
    target = find_by_address(repository, address)
    if target is None and address.kind is Kind.RUN:
        raise _no_such_run(address.key)
    if target is None:
        raise CommandError(one_line(why_missing(repository, address)))

    if target.run and target.commit:
        return of_commit(repository, target.run.sha)
    if target.run:
        return of_run(target.run)
    if target.failure:
        return of_run(target.failure.job.attempt.run)
    raise wrong_command(repository, target, expected="a run")


def _find_pull(repository: Repository, number: int) -> CommitResults:
    pull = repository.pulls.filter(number=number).first()
    if pull is None:
        raise CommandError(
            f"{repository.full_name} has no pull request {number} here: check the repository, "
            "or wait for its runs."
        )
    return of_pull(pull)


def _find_run(key: str, question: WhyQuestion, readable: QuerySet[Repository]) -> Run | None:
    """Search every readable repository, unless the question names one. Of several, the checkout's wins."""
    if question.repository:
        readable = readable.filter(pk=find_readable(question.repository, readable).pk)
    runs = Run.objects.select_related("repository", "pull").filter(key=key, repository__in=readable)
    matches = list(runs[:2])
    if not matches:
        return None
    if len(matches) == 1:
        return matches[0]

    of_checkout = runs.filter(repository=first_known_remote(question, readable)).first()
    if of_checkout is None:
        example = f"{matches[0].repository.full_name}/runs/{key}"
        raise CommandError(f"Several repositories have a run {key}: name one, as in {example}.")
    return of_checkout


def _no_such_run(key: str) -> CommandError:
    return CommandError(
        f"There is no run {one_line(key)} here: wait for it to arrive, or run `flakeboard sync` or "
        "`flakeboard import` first. For a pull request, write '#NUMBER'."
    )


def _find_for_checkout(
    question: WhyQuestion, readable: QuerySet[Repository], branch: str, commit: str
) -> CommitResults:
    if not (branch or commit or question.pull):
        raise CommandError(
            "This folder isn't a git checkout: give a run's id, or a run's or pull request's URL."
        )
    # Another project's green `main` must not pass for this one's.
    if question.remotes and not question.repository and not first_known_remote(question, readable):
        raise CommandError(
            f"This checkout is of {one_line(question.remotes[0])}, which isn't here: name its repository "
            f"with --repo. {describe_readable(readable)}"
        )
    repository = choose_repository(question, readable)
    if question.pull:
        return _find_pull(repository, question.pull)
    pull = _pull_of_checkout(repository, branch, commit)
    if pull:
        return of_pull(pull)

    if commit and repository.runs.filter(sha=commit).exists():
        return of_commit(repository, commit)
    runs_of_branch = repository.runs.filter(branch=branch, is_fork=False, pull=None).exclude(sha="")
    newest = runs_of_branch.order_by("-created_at").first() if branch else None
    if newest is None:
        raise CommandError(
            f"{repository.full_name} has no run of {branch or 'this commit'} here: push it and wait for CI, "
            "or give a run's id or a pull request's URL."
        )
    return of_commit(repository, newest.sha)


def _pull_of_checkout(repository: Repository, branch: str, commit: str) -> PullRequest | None:
    """Names of branches are used again, and forks share them, so a commit says more than a name."""
    if branch in tracked_branches(repository):
        # It has runs of its own, unless this is a fork's branch of that name.
        pulls = repository.pulls.filter(is_fork=True, head_sha=commit).exclude(head_sha="")
        return pulls.order_by("-number").first()

    open_pulls = repository.pulls.filter(closed_at=None).order_by("-number")
    named_alike = list(open_pulls.filter(head_branch=branch)[:PULLS_LISTED]) if branch else []
    with_commit: list[PullRequest] = []
    if commit:
        runs = repository.runs.filter(sha=commit, is_tracked=False)
        with_commit = list(repository.pulls.filter(pk__in=runs.values("pull")).order_by("-number"))

    for pull in named_alike:
        if pull in with_commit or (commit and pull.head_sha == commit):
            return pull
    if len(named_alike) == 1:
        return named_alike[0]
    if with_commit:
        return with_commit[0]
    if named_alike:
        numbers = ", ".join(f"'#{pull.number}'" for pull in named_alike)
        raise CommandError(f"Several pull requests come from a branch named {branch}: give one of {numbers}.")
    return None


def _introduction(results: CommitResults, commit: str) -> list[str]:
    """Say what we took the checkout to mean."""
    subject = f"Commit {results.sha[:7]} of {name_of(results.repository)}"
    if results.pull:
        subject = f"Pull request {results.pull.number} of {name_of(results.repository)}"
        if results.pull.title:
            subject += f": {results.pull.title}"
    lines = [one_line(subject)]
    if commit and results.sha != commit:
        tested = results.sha[:7] or "an unknown commit"
        lines.append(one_line(f"This is about {tested}, not {commit[:7]}, which you have checked out."))
    return lines
