"""What the reading commands and the MCP server share."""

import json
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

from flakeboard.client import terminal
from flakeboard.client.checkout import find_checkout
from flakeboard.client.questions import Question, WhyQuestion
from flakeboard.client.sources import open_source


def add_repository_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--repo",
        default="",
        metavar="OWNER/NAME",
        help="the repository (default: this checkout's, or the only one there is)",
    )


def with_checkout(question: Question, folder: Path | None = None) -> Question:
    """Fill in what the question leaves open from the git checkout around the folder, if there is one."""
    is_about_checkout = isinstance(question, WhyQuestion) and not question.target
    if question.repository and not is_about_checkout:
        return question
    checkout = find_checkout(folder)
    if checkout is None:
        return question
    if isinstance(question, WhyQuestion) and is_about_checkout:
        question = replace(question, branch=checkout.branch, commit=checkout.commit, pull=checkout.pull)
    return replace(question, remotes=checkout.repositories)


def ask_and_print(question: Question, as_json: bool) -> int:
    reply = open_source().ask(with_checkout(question))
    terminal.write(json.dumps(reply.data) if as_json else reply.text)
    return 0
