"""What a call to GitHub raises. Each message is one line for a person, and holds no secret."""

from collections.abc import Iterator
from contextlib import contextmanager

from work_queue.queue import PermanentError, Postponed


class GitHubError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(GitHubError):
    """No answer, or a server error. A write that ends so may still have happened."""


class NotFound(GitHubError, PermanentError):
    """404 or 410: it is gone, never was, or is hidden from us."""


class Refused(GitHubError, PermanentError):
    """GitHub understood and said no, so asking again won't help. Uncaught, it parks the queue item."""


class BadCredential(Refused):
    """We have no credential, or GitHub doesn't accept it."""


class MissingPermission(Refused):
    def __init__(self, permission: str) -> None:
        """`permission` is such as "Pull requests: write"."""
        super().__init__(f'The token or App lacks the permission "{permission}": grant it on GitHub.', 403)
        self.permission = permission


class Paused(Postponed):
    """We must wait for the rate limit. It is not a `GitHubError`, so handlers let it reach the queue."""


@contextmanager
def without_waiting() -> Iterator[None]:
    """Turn `Paused` into a `GitHubError`. Use it where a person waits and nothing can be postponed."""
    try:
        yield
    except Paused as pause:
        raise Unavailable(f"{pause} Try again after {pause.until:%H:%M:%S} UTC.") from None
