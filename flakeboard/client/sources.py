"""Where a question goes: to the server that FLAKEBOARD_SERVER names, or else to this machine's database."""

from dataclasses import asdict
from threading import Lock
from typing import Protocol

from flakeboard.client.errors import ClientError
from flakeboard.client.questions import Question, Reply
from flakeboard.client.server import Server


class Source(Protocol):
    def ask(self, question: Question) -> Reply:
        """Raises ClientError if there is no answer."""


def open_source() -> Source:
    server = Server.from_environment()
    if server is None:
        return LocalSource()
    return ServerSource(server)


class ServerSource:
    def __init__(self, server: Server) -> None:
        self._server = server

    def ask(self, question: Question) -> Reply:
        answer = self._server.post(f"commands/{question.command}", asdict(question))
        text = answer.get("text")
        data = answer.get("data")
        if not isinstance(text, str) or not isinstance(data, dict):
            raise ClientError(
                f"This version can't read the answer of {self._server.url}: check FLAKEBOARD_SERVER, "
                "and install the version of Flakeboard that it runs."
            )
        return Reply(text, data)


class LocalSource:
    """Starts Django and opens the database when it is first asked. Several threads may ask."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._is_ready = False

    def ask(self, question: Question) -> Reply:
        from django.core.exceptions import ImproperlyConfigured
        from django.core.management import CommandError

        try:
            self._get_ready()
            from flakeboard.replies.dispatch import reply_to
            from history.models import Repository

            return reply_to(question, Repository.objects.all())
        except (CommandError, ImproperlyConfigured) as error:
            raise ClientError(str(error)) from None

    def _get_ready(self) -> None:
        import django
        from django.apps import apps

        with self._lock:
            if self._is_ready:
                return
            if not apps.ready:
                django.setup()
            from history.commands import open_database

            open_database()
            self._is_ready = True
