import json
from argparse import ArgumentParser
from typing import Any

from flakeboard.client import terminal
from flakeboard.client.commands import why
from flakeboard.client.questions import WhyQuestion
from history import commands
from history.models import Repository


class Command(commands.Command):
    """For `call_command` and django-admin. `flakeboard why` itself starts in `flakeboard.client`."""

    help = "Show the verdicts of a run in this machine's database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        why.add_question_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        from flakeboard.replies.dispatch import reply_to  # pandas would slow `flakeboard --help`

        question = WhyQuestion(repository=options["repo"], target=options["run"], form=options["form"])
        reply = reply_to(question, Repository.objects.all())
        self.stdout.write(
            json.dumps(reply.data) if question.form == "json" else terminal.harmless(reply.text)
        )
