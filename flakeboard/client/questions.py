"""What the reading commands ask. `flakeboard.replies` answers, on this machine or on a server."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

DEFAULT_DAYS = 30
DEFAULT_LIMIT = 20


@dataclass(frozen=True, kw_only=True)
class Question:
    """It is about `repository`, or else the first known one of `remotes`, or else the only one there is."""

    command: ClassVar[str]  # it is sent to /api/v1/commands/COMMAND

    repository: str = ""
    remotes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WhyQuestion(Question):
    """Give a run's id or the URL of a run or pull request as `target`, or else describe a checkout."""

    command = "why"

    target: str = ""
    branch: str = ""
    commit: str = ""
    pull: int | None = None
    form: Literal["text", "markdown", "json"] = "text"


@dataclass(frozen=True, kw_only=True)
class FlakyQuestion(Question):
    """`search` holds words of a test's name, or an owner such as @acme/payments."""

    command = "flaky"

    search: str = ""
    days: int = DEFAULT_DAYS
    limit: int = DEFAULT_LIMIT


@dataclass(frozen=True, kw_only=True)
class BriefQuestion(Question):
    """Give a test's id, URL or a unique part of its name as `test`, or else a cluster's id."""

    command = "brief"

    test: str = ""
    cluster: int | None = None


@dataclass(frozen=True, kw_only=True)
class LookupQuestion(Question):
    """`text` is a trace, or a piece of a log. It isn't stored."""

    command = "lookup"

    text: str


@dataclass(frozen=True)
class Reply:
    """What the command prints, and what it prints with --json."""

    text: str
    data: dict[str, Any] = field(default_factory=dict)
