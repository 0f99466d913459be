"""The routes that the client calls. They live here since `why` needs the bot, which `dashboard` can't import.

They only read, but take a POST: a trace is too long for a URL, and may hold secrets.
"""

from typing import Any

from django.core.management import CommandError
from django.http import HttpRequest
from ninja import Body, Field, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import may_list
from dashboard.api.repositories import readable_repositories
from flakeboard.client.questions import BriefQuestion, FlakyQuestion, LookupQuestion, Question, WhyQuestion
from flakeboard.replies.dispatch import reply_to

router = Router(tags=["commands"], auth=may_list)


class CommandReply(Schema):
    text: str = Field(description="What the command prints.")
    data: dict[str, Any] = Field(description="What it prints with `--json`.")


@router.post("/why", response=CommandReply)
def ask_why(request: HttpRequest, question: Body[WhyQuestion]) -> CommandReply:
    """`flakeboard why`. `data` is filled only if `form` is `json`."""
    return _reply(request, question)


@router.post("/flaky", response=CommandReply)
def ask_flaky(request: HttpRequest, question: Body[FlakyQuestion]) -> CommandReply:
    """`flakeboard flaky`."""
    return _reply(request, question)


@router.post("/brief", response=CommandReply)
def ask_brief(request: HttpRequest, question: Body[BriefQuestion]) -> CommandReply:
    """`flakeboard brief`."""
    return _reply(request, question)


@router.post("/lookup", response=CommandReply)
def ask_lookup(request: HttpRequest, question: Body[LookupQuestion]) -> CommandReply:
    """`flakeboard lookup`."""
    return _reply(request, question)


def _reply(request: HttpRequest, question: Question) -> CommandReply:
    try:
        reply = reply_to(question, readable_repositories(request))
    except CommandError as error:
        raise HttpError(400, str(error)) from None
    return CommandReply(text=reply.text, data=reply.data)
